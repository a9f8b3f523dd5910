"""What a run gives every suite: its options, a place to work, and linkers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from bench.linkers import Lld, Relto
from bench.project import Linkable


@dataclass(frozen=True)
class Context:
    work: Path
    binary: Path
    edits: int | None = None
    repeats: int = 21
    cold_repeats: int = 1
    samples: int = 3

    @property
    def scratch(self) -> Path:
        """Holds caches and outputs. It is emptied before each suite."""
        return self.work / "scratch"

    def series_length(self, project: Linkable) -> int:
        return min(project.edits, self.edits or project.edits)

    def lld(self, flags: Sequence[str] = ()) -> Lld:
        return Lld(self._unused_folder("lld"), flags)

    def relto(self, flags: Sequence[str] = (), **settings: str) -> Relto:
        return Relto(self.binary, self._unused_folder("relto"), flags, settings)

    def _unused_folder(self, stem: str) -> Path:
        folders = (self.scratch / f"{stem}-{number}" for number in count(1))
        return next(folder for folder in folders if not folder.exists())
