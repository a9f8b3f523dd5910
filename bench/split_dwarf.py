"""Links with split DWARF, where each linker must find its own `.dwo` files from the link before.

The folder's name is part of the output, so all linkers are given the same one. Each keeps its
files beside its output, and they are moved under that name for the time of its link.
"""

import shutil
from collections.abc import Mapping
from pathlib import Path

from bench.process import Command, Usage
from bench.project import Project

KEPT, OPTION = "dwo", "-plugin-opt=dwo_dir="


class SplitDwarfProject(Project):
    def link(self, linker: Command, output: Path, settings: Mapping[str, str]) -> Usage:
        (name,) = (each.removeprefix(OPTION) for each in self.arguments if each.startswith(OPTION))
        live, kept = self.folder / name, output.parent / KEPT
        if live.exists():
            shutil.rmtree(live)
        kept.mkdir(exist_ok=True)
        kept.rename(live)
        try:
            return super().link(linker, output, settings)
        finally:
            live.rename(kept)
