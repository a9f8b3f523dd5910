"""Draws programs and their parts."""

from dataclasses import replace
from itertools import count
from random import Random

from . import expressions, kinds
from .config import Config
from .features import MODULE_FLAGS
from .model import HEADER, Definition, Kind, Module, Program, Term, holds, reaches
from .traits import TRAITS

# Few, so that the statics of different modules share names.
STEMS = ("alpha", "buf", "helper", "item", "state", "zeta", "atoi")
TYPES = ("u32", "u32", "u64", "u16", "u8")
LINKAGES = (*[""] * 11, *["static"] * 5, "hidden", "hidden", "protected", "weak")
# Inlined, near the inliner's threshold, only imported, and not even that.
COSTS = (0, 0, 0, 6, 9, 12, 16, 16, 16, 16, 16, 105)
PADDINGS = (12, 24, 48)
LANGUAGES = {
    "only-c": ("c",),
    "only-c++": ("cc",),
    "c-and-c++": ("c", "cc"),
    "rust": ("rs", "c"),
}


class Generator:
    def __init__(self, random: Random, config: Config) -> None:
        self.random, self.config, self.ids = random, config, count(1)
        self.languages = next(each for name, each in LANGUAGES.items() if name in config)
        self.theme = tuple(kind for kind in kinds.IN_MODULES if f"with-{kind.name}" in config)
        # The module that most edits fall on, if any.
        self.focus = random.choice(("m0", "m1")) if "one-file" in config else ""

    def program(self) -> Program:
        random = self.random
        shared = self.some_kinds(kinds.IN_HEADER, self.languages[-1], random.randint(1, 2))
        in_header = tuple(self.definition(kind, "cc") for kind in (kinds.INLINE, *shared))
        modules = [Module("all", HEADER, in_header)]
        for number in range(random.choice((2, 3, 3, 3, 3, 4))):
            # The first module holds the entry, which is never Rust.
            language = self.languages[(number + 1) % len(self.languages)]
            modules.append(self.module(f"m{number}", language))
        program = Program(tuple(modules))
        for module, definition in program.definitions():
            program = program.with_definition(self.with_body(program, module, definition))
        units = program.units
        for module, source in zip(units, [*units[1:], units[0]], strict=True):
            program = program.with_definition(self.importing(module, source))
        return program

    def importing(self, module: Module, source: Module) -> Definition:
        """A live function of `module`, made to use `source` whatever else was drawn."""
        functions = (each for each in module.definitions if each.kind is kinds.FUNCTION)
        caller = min(functions, key=lambda each: (not each.is_shown, each.rank))
        uses = (
            Term(next(self.ids), self.number(), each.id, self.random.choice((0, 1)))
            for each in source.definitions
            if each.kind in (kinds.FUNCTION, *self.theme, *TRAITS)
            and reaches(module, caller, source, each)
        )
        return replace(caller, terms=(*caller.terms, *uses))

    def module(self, name: str, language: str) -> Module:
        random = self.random
        chosen = [
            *[kinds.FUNCTION] * random.randint(2, 3),
            *[kinds.VARIABLE] * random.randint(2, 3),
            *self.some_kinds(kinds.IN_MODULES, language, random.randint(1, 2)),
            *self.allowed(self.theme, language),
        ]
        if "inexact" in self.config and language != "rs":
            chosen += self.some_kinds(TRAITS, language, 1)
        definitions = [self.definition(kind, language) for kind in chosen]
        # One function for others to import, and one that they cannot.
        never = "inline(never)" if language == "rs" else "noinline"
        definitions[0] = replace(
            definitions[0], linkage="", attribute="", rank=1 + random.random() / 2
        )
        definitions[1] = replace(
            definitions[1], attribute=never, is_shown=True, rank=random.random()
        )
        random.shuffle(definitions)
        is_mixed = self.config.tags & {"mixed", "mixed-debug", "mixed-names"}
        has_flags = random.random() < (0.6 if is_mixed else 0.15)
        flags = self.flags(language) if has_flags else ()
        padding = random.choice(PADDINGS) if "padded" in self.config and name == self.focus else 0
        is_packed = random.random() < 0.6
        return Module(name, language, tuple(definitions), flags, is_packed, padding=padding)

    def allowed(self, among: tuple[Kind, ...], language: str) -> list[Kind]:
        tags = self.config.tags | {language}
        return [each for each in among if holds(each.needs, tags) and each.spelling(language)]

    def some_kinds(self, among: tuple[Kind, ...], language: str, number: int) -> list[Kind]:
        allowed = self.allowed(among, language)
        return self.random.choices(allowed, [kind.weight for kind in allowed], k=number)

    def flags(self, language: str) -> tuple[str, ...]:
        if language == "rs":
            return (self.random.choice(("-Copt-level=3", "-Cforce-frame-pointers", "-g")),)
        allowed = [flag for flag, needs in MODULE_FLAGS if holds(needs, self.config.tags)]
        return (self.random.choice(allowed),)

    def definition(self, kind: Kind, language: str) -> Definition:
        random = self.random
        return Definition(
            id=next(self.ids),
            kind=kind,
            stem=random.choice(STEMS),
            rank=random.uniform(1 if kind in self.theme else 0, 2),
            n=self.number(),
            type=random.choice(TYPES),
            linkage=random.choice(LINKAGES),
            attribute=self.attribute(kind, language) if random.random() < 0.3 else "",
            has_own_header=random.random() < 0.08,
            is_shown="runs" in self.config or random.random() < 0.45,
            trait=self.trait(),
            cost=self.cost() if kind in TRAITS or random.random() < self.costly_share else 0,
        )

    @property
    def costly_share(self) -> float:
        return 0.7 if "inexact" in self.config else 0.2

    def cost(self) -> int:
        return self.random.choice(COSTS)

    def trait(self) -> int:
        return self.random.randrange(5)

    def number(self) -> int:
        return self.random.randint(1, 5)

    def attribute(self, kind: Kind, language: str) -> str:
        spelling = kind.spelling(language)
        known = spelling.attributes if spelling else ()
        needs, tags = kinds.ATTRIBUTE_NEEDS, self.config.tags
        return self.random.choice(("", *(a for a in known if holds(needs.get(a, ""), tags))))

    def with_body(self, program: Program, module: Module, definition: Definition) -> Definition:
        if not definition.kind.has_body:
            return definition
        # Low ranks call, and high ranks stay small enough to be imported.
        size = self.random.randint(2, 4) if definition.rank < 1 else self.random.randint(1, 3)
        terms = tuple(self.term(program, module, definition) for _ in range(size))
        return replace(definition, terms=terms)

    def use_of(self, target: int) -> Term:
        return Term(next(self.ids), self.number(), target, self.random.randrange(420))

    def term(self, program: Program, module: Module, user: Definition) -> Term:
        random = self.random
        targets = [pair for pair in program.definitions() if reaches(module, user, *pair)]
        if targets and random.random() < 0.7:
            weights = [
                (5 if home.name != module.name and target.kind.has_body else 1)
                * (2 if target.is_local else 1)
                * (4 if target.kind in (*self.theme, kinds.INLINE) else 1)
                for home, target in targets
            ]
            return self.use_of(random.choices(targets, weights)[0][1].id)
        tags = self.config.tags | {module.language}
        allowed = [text for text, needs in expressions.C if holds(needs, tags)]
        expression = random.choice(expressions.RUST if module.language == "rs" else allowed)
        return Term(next(self.ids), self.number(), expression=expression)
