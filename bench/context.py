"""What a run gives every suite: its options, a place to work, and linkers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from bench.linkers import Linker, Lld, Relto
from bench.process import BenchError
from bench.project import Linkable
from bench.sides import Side


@dataclass(frozen=True)
class Context:
    work: Path
    binary: Path
    edits: int | None = None
    repeats: int = 21
    cold_repeats: int = 1
    samples: int = 3
    sides: Sequence[str] = ()
    reuse_cold: bool = False

    @property
    def is_trial(self) -> bool:
        """Whether the run leaves work out, so that its figures must not be stored."""
        return bool(self.edits or self.sides or self.reuse_cold)

    @property
    def scratch(self) -> Path:
        """Holds caches and outputs. It is emptied before each suite."""
        return self.work / "scratch"

    def series_length(self, project: Linkable) -> int:
        return min(project.edits, self.edits or project.edits)

    def chosen(self, sides: Sequence[Side]) -> list[Side]:
        if chosen := [side for side in sides if not self.sides or side.name in self.sides]:
            return chosen
        raise BenchError(f"this suite's sides are {', '.join(side.name for side in sides)}")

    def linker(self, side: Side) -> Linker:
        folder = self._unused_folder(side.name)
        if side.is_relto:
            return Relto(self.binary, folder, side.flags, side.settings)
        return Lld(folder, side.flags)

    def lld(self, flags: Sequence[str] = ()) -> Lld:
        return Lld(self._unused_folder("lld"), flags)

    def relto(self, flags: Sequence[str] = (), **settings: str) -> Relto:
        return Relto(self.binary, self._unused_folder("relto"), flags, settings)

    def _unused_folder(self, stem: str) -> Path:
        folders = (self.scratch / f"{stem}-{number}" for number in count(1))
        return next(folder for folder in folders if not folder.exists())
