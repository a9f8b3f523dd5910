"""Keeps what each side's cold link left, for a later series that starts from the same objects."""

import hashlib
import json
from datetime import date

from bench.context import Context
from bench.files import fresh_folder
from bench.linkers import Linker
from bench.project import Project
from bench.recipe import RECORD
from bench.sides import Side


class ColdCache:
    def __init__(self, context: Context, project: Project, side: Side) -> None:
        self._folder = context.work / "cold" / project.name / side.name
        self._stamp_file = self._folder / "stamp.json"
        binary = context.binary.read_bytes() if side.is_relto else b""
        self._stamp = json.dumps(
            {
                "compiled": (project.folder / RECORD).stat().st_mtime_ns,
                "arguments": [*side.flags, *project.arguments],
                "relto": hashlib.sha256(binary).hexdigest(),
                # Both linkers prune old entries, which would turn hits into misses.
                "date": date.today().isoformat(),
            }
        )

    @property
    def is_current(self) -> bool:
        return self._stamp_file.exists() and self._stamp_file.read_text() == self._stamp

    def save(self, linker: Linker) -> None:
        linker.save(fresh_folder(self._folder))
        self._stamp_file.write_text(self._stamp)

    def restore(self, linker: Linker) -> None:
        linker.restore(self._folder)
