"""Draws edits that only move lines, after which relto may restamp an object and not compile."""

from collections.abc import Callable
from dataclasses import replace

from .edits import Editor
from .model import HEADER, Definition, Gap, Module, Program
from .render import Sources

# Around the limits of a special opcode, and of an advance of one, two and three bytes.
DISTANCES = (*[1] * 6, 2, 2, 2, 3, 3, 4, 5, 7, 8, 9, 14, 30, 60, 64, 70, 130, 250, 8190, 65536)
# The last lines that a narrower form or LEB128 can hold.
LIMITS = (127, 127, 255, 255, 255, 255, 65535, 65535)


class Mover:
    def __init__(self, editor: Editor) -> None:
        self.editor, self.random = editor, editor.random
        moves: dict[Callable[[], Program], float] = {
            self.top_of_source: 6,
            self.top_of_header: 2,
            self.between_definitions: 6,
            self.add_gap: 7,
            self.change_gap: 4,
            self.cross_limit: 5,
            self.meet_callee: 6,
            self.line_directive: 2,
            self.end_of_file: 1,
        }
        self.habits = {move: n * self.random.choice((0.3, 1, 1, 3)) for move, n in moves.items()}

    @property
    def program(self) -> Program:
        return self.editor.program

    def move(self) -> None:
        self.editor.apply(self.habits)

    def pick(self) -> tuple[Module, Definition]:
        """Unlike a real edit, a move says most where others import the code."""
        header = self.program.modules[0]
        if self.random.random() < 0.12:
            return header, self.random.choice(header.definitions)
        wanted = self.editor.wanted()
        is_any = self.random.random() < 0.4
        return self.editor.pick(lambda each: is_any or each.id in wanted)

    def resized(self, lines: int) -> int:
        distance = self.random.choice(DISTANCES)
        return (
            max(0, lines - distance) if lines and self.random.random() < 0.4 else lines + distance
        )

    def line_of(self, module: Module, definition: Definition) -> int:
        return Sources(self.program, self.editor.generator.config).line_of(module, definition)

    def shifted(self, module: Module, definition: Definition, distance: int) -> Program:
        """By lines at the top of its file or just above it, as far as there are any to remove."""
        is_apart = definition.has_own_header and module.language != HEADER
        if not is_apart and module.top + distance >= 0 and self.random.random() < 0.5:
            return self.program.with_module(replace(module, top=module.top + distance))
        lines = max(0, definition.blank_lines + distance)
        return self.program.with_definition(replace(definition, blank_lines=lines))

    def top_of_source(self) -> Program:
        module, _ = self.editor.pick()
        return self.program.with_module(replace(module, top=self.resized(module.top)))

    def top_of_header(self) -> Program:
        header = self.program.modules[0]
        return self.program.with_module(replace(header, top=self.resized(header.top)))

    def end_of_file(self) -> Program:
        module, _ = self.pick()
        return self.program.with_module(replace(module, comment=module.comment + 1))

    def between_definitions(self) -> Program:
        _, old = self.pick()
        return self.program.with_definition(replace(old, blank_lines=self.resized(old.blank_lines)))

    def add_gap(self) -> Program:
        _, old = self.pick()
        lines = self.random.choice((0, 1, 2, self.resized(1)))
        gaps = (*old.gaps, Gap(self.random.randrange(1000), lines))
        return self.program.with_definition(replace(old, gaps=gaps))

    def change_gap(self) -> Program:
        """Without the gap, what it split is joined again."""
        spaced = [each for _, each in self.program.definitions() if each.gaps]
        if not spaced:
            return self.program
        old = self.random.choice(spaced)
        gap, *others = self.random.sample(old.gaps, len(old.gaps))
        kept = [replace(gap, lines=self.resized(gap.lines))] * self.random.randint(0, 1)
        return self.program.with_definition(replace(old, gaps=(*others, *kept)))

    def cross_limit(self) -> Program:
        """Leaves a definition astride the limit, so that later small moves cross it too."""
        module, definition = self.pick()
        goal = self.random.choice(LIMITS) + self.random.randint(-3, 1)
        return self.shifted(module, definition, goal - self.line_of(module, definition))

    def meet_callee(self) -> Program:
        """Gives a call the number of a line in its callee, since `is_stmt` ignores files."""
        homes = {each.id: (module, each) for module, each in self.program.definitions()}
        calls = [
            (user, index, homes[term.target])
            for user in homes.values()
            for index, term in enumerate(user[1].terms, 1)
            if term.target in homes and "(u32 x)" in homes[term.target][1].kind.c.definition
        ]
        if not calls:
            return self.program
        weights = [3 if home.language == HEADER else 1 for _, _, (home, _) in calls]
        user, index, callee = self.random.choices(calls, weights)[0]
        height = len(callee[1].terms) + callee[1].kind.c.definition.count("\n")
        distance = self.line_of(*callee) + self.random.randint(0, height)
        distance -= self.line_of(*user) + index
        if not distance:
            return self.shifted(*self.random.choice((user, callee)), 1)
        return self.shifted(*(user if distance > 0 else callee), abs(distance))

    def line_directive(self) -> Program:
        _, old = self.pick()
        line = self.random.choice((1, self.random.randint(1, 60), self.random.choice(LIMITS)))
        file = self.random.choice(("", "", ' "grammar.y"', ' "all.h"'))
        is_removed = old.directive and self.random.random() < 0.5
        directive = "" if is_removed else f"#line {line}{file}\n"
        return self.program.with_definition(replace(old, directive=directive))
