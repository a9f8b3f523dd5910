"""Reads symbol tables and section sizes with LLVM's tools."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from bench.process import run


@dataclass(frozen=True)
class Symbols:
    """An object's global symbols."""

    defined: frozenset[str]
    strong: frozenset[str]
    undefined: frozenset[str]


def read_symbols(path: Path, *options: str) -> Symbols:
    listing = run(["llvm-nm", "--extern-only", "--portability", *options, path])
    kinds = dict(line.split()[:2] for line in listing.splitlines())
    undefined = frozenset(name for name, kind in kinds.items() if kind in "Uwv")
    strong = frozenset(name for name, kind in kinds.items() if kind in "TDBR")
    return Symbols(frozenset(kinds) - undefined, strong, undefined)


def exports(path: Path) -> frozenset[str]:
    return read_symbols(path, "--dynamic").defined


def unresolved(objects: Collection[Symbols]) -> set[str]:
    """The symbols that these objects leave undefined, or define twice."""
    defined = {name for each in objects for name in each.defined}
    undefined = {name for each in objects for name in each.undefined}
    strong = Counter(name for each in objects for name in each.strong)
    return (undefined - defined) | {name for name, count in strong.items() if count > 1}


def section_bytes(path: Path, prefix: str) -> int:
    """The total size of the sections whose names start with the prefix."""
    rows = (line.split() for line in run(["llvm-size", "-A", path]).splitlines()[1:])
    return sum(int(row[1]) for row in rows if row and row[0].startswith(prefix))
