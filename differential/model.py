"""A program as data.

Any part may be left out and the rest is still a program, because a term whose target is gone or
out of reach is not written. Edits and shrinking both rely on that.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

HEADER = "h"


@dataclass(frozen=True)
class Spelling:
    """How one language writes a kind of definition. `render` fills in the `$` names."""

    definition: str
    uses: tuple[str, ...] = ()
    """Expressions of `x`. The first shows the value. `$other` is the id of another of its kind."""
    declaration: str = ""
    """Empty if other modules cannot name it."""
    attributes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Kind:
    name: str
    weight: float
    c: Spelling
    rust: Spelling | None = None
    needs: str = ""
    """A condition on the tags of the configuration and the language; see `holds`."""
    symbol: str = ""
    """A fixed name, which several modules may define."""

    def spelling(self, language: str) -> Spelling | None:
        if language == "rs":
            return self.rust
        return None if self.is_cxx and language == "c" else self.c

    @property
    def is_cxx(self) -> bool:
        return "cc" in self.needs.split()

    @property
    def is_variable(self) -> bool:
        return self.c.declaration.startswith("extern")

    @property
    def has_body(self) -> bool:
        return "$body" in self.c.definition


@dataclass(frozen=True)
class Term:
    """One statement of a body: a use of the definition `target`, or else the `expression`."""

    id: int
    n: int
    target: int | None = None
    use: int = 0
    expression: str = ""


@dataclass(frozen=True)
class Gap:
    """Line ends within a definition. With none, two lines are joined."""

    place: int
    lines: int


@dataclass(frozen=True)
class Definition:
    id: int
    kind: Kind
    stem: str
    rank: float
    """A body reaches only bodies of a higher rank, so every program ends."""
    n: int = 1
    type: str = "u32"
    linkage: str = ""
    attribute: str = ""
    terms: tuple[Term, ...] = ()
    trait: int = 0
    cost: int = 0
    """Calls that make it costly to inline, and change nothing that can be inferred of it."""
    blank_lines: int = 0
    gaps: tuple[Gap, ...] = ()
    directive: str = ""
    has_own_header: bool = False
    is_shown: bool = False

    @property
    def is_local(self) -> bool:
        is_static = self.linkage == "static" and "$linkage" in self.kind.c.definition
        return is_static or not self.kind.c.declaration


@dataclass(frozen=True)
class Module:
    name: str
    language: str
    definitions: tuple[Definition, ...]
    flags: tuple[str, ...] = ()
    is_packed: bool = False
    """Whether it goes into the archive, if the configuration has one."""
    comment: int = 0
    top: int = 0
    """Lines above its first."""
    literals: int = 0
    """Strings that come before all others, and so renumber them."""
    padding: int = 0
    """Functions that only make it large, each with 3 KB of data."""


@dataclass(frozen=True)
class Program:
    modules: tuple[Module, ...]
    """The header that all include, and then the translation units."""

    @property
    def units(self) -> list[Module]:
        return [module for module in self.modules if module.language != HEADER]

    def definitions(self) -> Iterator[tuple[Module, Definition]]:
        return ((module, each) for module in self.modules for each in module.definitions)

    def with_module(self, new: Module) -> "Program":
        return Program(tuple(new if old.name == new.name else old for old in self.modules))

    def with_definition(self, new: Definition) -> "Program":
        home = next(module for module, old in self.definitions() if old.id == new.id)
        definitions = tuple(new if old.id == new.id else old for old in home.definitions)
        return self.with_module(replace(home, definitions=definitions))

    def mapped(self, change: Callable[[Definition], Definition | None]) -> "Program":
        return Program(
            tuple(
                replace(module, definitions=tuple(filter(None, map(change, module.definitions))))
                for module in self.modules
            )
        )


def holds(condition: str, tags: frozenset[str]) -> bool:
    """`a|b !c` asks for the tag a or b, and not c."""
    return all(
        word[1:] not in tags if word.startswith("!") else not tags.isdisjoint(word.split("|"))
        for word in condition.split()
    )


def reaches(module: Module, user: Definition, home: Module, target: Definition) -> bool:
    spelling = target.kind.spelling(module.language)
    is_visible = home.name == module.name or home.language == HEADER or not target.is_local
    may_recurse = target.kind.has_body and target.rank <= user.rank
    return spelling is not None and bool(spelling.uses) and is_visible and not may_recurse
