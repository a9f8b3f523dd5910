"""Draws edits to code. Most fall on what the mode's key may ignore, since only a hit can be wrong.

That is what nobody imports, and in the inexact mode what nobody inlines.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from . import kinds
from .generate import LINKAGES, STEMS, TYPES, Generator
from .model import HEADER, Definition, Module, Program, reaches

T = TypeVar("T")


class Editor:
    def __init__(self, generator: Generator) -> None:
        self.generator, self.random = generator, generator.random
        self.history = [generator.program()]
        self.habits = self.draw_habits()

    @property
    def program(self) -> Program:
        return self.history[-1]

    def edit(self) -> None:
        self.apply(self.habits)

    def apply(self, habits: dict[Callable[[], Program], float]) -> None:
        edited = self.program
        while edited == self.program:
            edited = self.random.choices(list(habits), list(habits.values()))[0]()
        self.history.append(edited)

    def draw_habits(self) -> dict[Callable[[], Program], float]:
        """The weights of the edits, which differ from series to series."""
        is_inexact = "inexact" in self.generator.config
        edits: dict[Callable[[], Program], float] = {
            self.add_term: 16,
            self.name_a_variable: 8,
            self.remove_term: 12,
            self.replace_term: 10,
            self.move_term: 4,
            self.add_definition: 10,
            self.remove_definition: 4,
            self.move_definition: 7,
            self.rename: 4,
            self.change_value: 6,
            self.change_type: 3,
            self.change_attribute: 6,
            self.change_linkage: 6,
            self.change_what_is_mentioned: 10,
            self.renumber_literals: 8,
            self.change_cost: 12 if is_inexact else 2,
            self.change_trait: 30 if is_inexact else 3,
            self.change_import: 30 if is_inexact else 0,
            self.change_flags: 5,
            self.change_header: 1.5,
            self.change_theme: 20 if self.generator.theme else 0,
            self.swap_modules: 1,
            self.undo: 3,
        }
        return {edit: n * self.random.choice((0.3, 1, 1, 3)) for edit, n in edits.items()}

    def wanted(self) -> set[int]:
        """The definitions that other modules use."""
        homes = {each.id: module.name for module, each in self.program.definitions()}
        return {
            term.target
            for module, definition in self.program.definitions()
            for term in definition.terms
            if term.target and homes.get(term.target, module.name) != module.name
        }

    def pick(
        self, suits: Callable[[Definition], bool] = lambda _: True
    ) -> tuple[Module, Definition]:
        everything = [pair for pair in self.program.definitions() if pair[0].language != HEADER]
        pairs = [pair for pair in everything if suits(pair[1])] or everything
        if self.generator.focus and self.random.random() < 0.9:
            pairs = [pair for pair in pairs if pair[0].name == self.generator.focus] or pairs
        wanted = self.wanted()
        sources = {module.name for module, definition in everything if definition.id in wanted}
        weights = [
            (3 if module.name in sources else 1)
            * (2 if each.id not in wanted or each.attribute in ("noinline", "inline(never)") else 1)
            for module, each in pairs
        ]
        return self.random.choices(pairs, weights)[0]

    def pick_body(self) -> tuple[Module, Definition]:
        return self.pick(lambda definition: definition.kind.has_body)

    def inserted(self, items: tuple[T, ...], item: T) -> tuple[T, ...]:
        # What comes first renumbers all that follows.
        place = self.random.choice((0, self.random.randint(0, len(items))))
        return (*items[:place], item, *items[place:])

    def thinned(self, items: tuple[T, ...]) -> tuple[T, ...]:
        place = self.random.randrange(len(items) or 1)
        return items[:place] + items[place + 1 :]

    def moved(self, items: tuple[T, ...]) -> tuple[T, ...]:
        if not items:
            return items
        item = self.random.choice(items)
        return self.inserted(tuple(other for other in items if other is not item), item)

    def add_term(self) -> Program:
        module, old = self.pick_body()
        terms = self.inserted(old.terms, self.generator.term(self.program, module, old))
        return self.program.with_definition(replace(old, terms=terms))

    def name_a_variable(self) -> Program:
        """Of another module: that can reorder it there, or make it no longer read-only."""
        module, old = self.pick_body()
        targets = [
            target.id
            for home, target in self.program.definitions()
            if target.kind.is_variable
            and home.name != module.name
            and reaches(module, old, home, target)
        ]
        if not targets:
            return self.program
        term = self.generator.use_of(self.random.choice(targets))
        return self.program.with_definition(replace(old, terms=self.inserted(old.terms, term)))

    def change_what_is_mentioned(self) -> Program:
        """Changes what an importer gets only a declaration of."""
        wanted = self.wanted()
        mentioned = {
            term.target
            for _, each in self.program.definitions()
            for term in each.terms
            if each.id in wanted
        }
        module, old = self.pick(lambda each: each.id in mentioned)
        changes = (
            *[replace(old, linkage="" if old.linkage else "hidden")] * 2,
            replace(old, attribute=self.generator.attribute(old.kind, module.language)),
            replace(old, n=self.generator.number()),
            replace(old, terms=()),
        )
        return self.program.with_definition(self.random.choice(changes))

    def remove_term(self) -> Program:
        _, old = self.pick_body()
        return self.program.with_definition(replace(old, terms=self.thinned(old.terms)))

    def replace_term(self) -> Program:
        module, old = self.pick_body()
        new = self.generator.term(self.program, module, old)
        terms = self.inserted(self.thinned(old.terms), new)
        return self.program.with_definition(replace(old, terms=terms))

    def move_term(self) -> Program:
        _, old = self.pick_body()
        return self.program.with_definition(replace(old, terms=self.moved(old.terms)))

    def add_definition(self) -> Program:
        module, _ = self.pick()
        other = self.generator.some_kinds(kinds.IN_MODULES, module.language, 2)
        kind = self.random.choice((kinds.FUNCTION, kinds.FUNCTION, kinds.VARIABLE, *other))
        new = self.generator.definition(kind, module.language)
        new = self.generator.with_body(self.program, module, new)
        definitions = self.inserted(module.definitions, new)
        return self.program.with_module(replace(module, definitions=definitions))

    def remove_definition(self) -> Program:
        module, old = self.pick()
        if len(module.definitions) == 1:
            return self.program
        return self.program.mapped(lambda each: None if each.id == old.id else each)

    def move_definition(self) -> Program:
        module, _ = self.pick()
        return self.program.with_module(replace(module, definitions=self.moved(module.definitions)))

    def rename(self) -> Program:
        return self.program.with_definition(replace(self.pick()[1], stem=self.random.choice(STEMS)))

    def change_value(self) -> Program:
        _, old = self.pick(
            lambda each: "$n" in each.kind.c.definition.replace("$name", "") or bool(each.terms)
        )
        return self.renumbered(old)

    def renumbered(self, old: Definition) -> Program:
        terms = tuple(replace(term, n=self.generator.number()) for term in old.terms)
        return self.program.with_definition(replace(old, n=self.generator.number(), terms=terms))

    def change_type(self) -> Program:
        _, old = self.pick(lambda each: "$type" in each.kind.c.definition)
        return self.program.with_definition(replace(old, type=self.random.choice(TYPES)))

    def change_attribute(self) -> Program:
        module, old = self.pick(lambda each: bool(each.kind.c.attributes))
        attribute = self.generator.attribute(old.kind, module.language)
        return self.program.with_definition(replace(old, attribute=attribute))

    def change_linkage(self) -> Program:
        _, old = self.pick(lambda each: "$linkage" in each.kind.c.definition)
        linkage = self.random.choice(sorted(set(LINKAGES)))
        return self.program.with_definition(replace(old, linkage=linkage))

    def renumber_literals(self) -> Program:
        """With none before it, a module's first string is `.str`, and has no number."""
        module, _ = self.pick()
        literals = self.random.choice((0, 0, 0, 1, 1, 2, 9))
        return self.program.with_module(replace(module, literals=literals))

    def change_cost(self) -> Program:
        _, old = self.pick(lambda each: each.kind.has_body or "$ballast" in each.kind.c.definition)
        return self.program.with_definition(replace(old, cost=self.generator.cost()))

    def change_trait(self) -> Program:
        _, old = self.pick(lambda each: "$trait" in each.kind.c.definition)
        return self.program.with_definition(replace(old, trait=self.generator.trait()))

    def change_import(self) -> Program:
        """Changes only numbers, so that what is inferred of it mostly stays."""
        wanted = self.wanted()
        return self.renumbered(self.pick(lambda each: each.id in wanted)[1])

    def change_flags(self) -> Program:
        module, _ = self.pick()
        flags = () if module.flags else self.generator.flags(module.language)
        return self.program.with_module(replace(module, flags=flags))

    def change_header(self) -> Program:
        old = self.random.choice(self.program.modules[0].definitions)
        changes = (
            replace(old, n=self.generator.number()),
            replace(old, type=self.random.choice(TYPES)),
            replace(old, stem=self.random.choice(STEMS)),
        )
        return self.program.with_definition(self.random.choice(changes))

    def change_theme(self) -> Program:
        module, old = self.pick(lambda each: each.kind in self.generator.theme)
        attribute = self.generator.attribute(old.kind, module.language)
        changes = (
            replace(old, n=self.generator.number(), attribute=attribute),
            replace(old, blank_lines=(old.blank_lines + 1) % 3),
            replace(old, trait=self.generator.trait()),
        )
        return self.program.with_definition(self.random.choice(changes))

    def add_module(self) -> Program:
        header, *units = self.program.modules
        new = self.generator.module(f"m{len(units)}", self.random.choice(self.generator.languages))
        program = Program((header, *self.inserted(tuple(units), new)))
        for each in new.definitions:
            program = program.with_definition(self.generator.with_body(program, new, each))
        return program

    def swap_modules(self) -> Program:
        header, *units = self.program.modules
        return Program((header, *self.moved(tuple(units))))

    def undo(self) -> Program:
        """Takes one module back, so that old objects meet new ones."""
        earlier = self.random.choice(self.history[-6:])
        return self.program.with_module(self.random.choice(earlier.units))
