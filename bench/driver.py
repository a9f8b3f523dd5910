"""Runs a small program of `drivers/` against a linked library, to see what the library does."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.files import fresh_folder
from bench.process import Command, run

LIBRARY = "libmeasured.so"
DRIVERS = Path(__file__).parent / "drivers"


@dataclass(frozen=True)
class Driver:
    """A C program that prints the same on every run. Its flags are relative to a project's src/."""

    name: str
    flags: Sequence[str]

    @property
    def source(self) -> Path:
        return DRIVERS / f"{self.name}.c"

    def build(self, src: Path, inputs: Command, program: Path) -> None:
        command: Command = ["clang", "-O1", "-fuse-ld=lld", self.source, *inputs, *self.flags]
        run([*command, "-o", program], src)


class Rig:
    """Gives each library the same path and an empty working folder, so that runs compare."""

    def __init__(self, driver: Driver, src: Path, folder: Path) -> None:
        self._driver = driver
        self._src = src
        self._folder = fresh_folder(folder)
        self.library = folder / LIBRARY

    def output(self, library: Path) -> str:
        shutil.copyfile(library, self.library)
        return self.run_under([])

    def run_under(self, tool: Command) -> str:
        """Runs the program against the file at `self.library`."""
        program = self._folder / "driver"
        if not program.exists():
            inputs: Command = [self.library, "-Wl,--allow-shlib-undefined"]
            self._driver.build(self._src, inputs, program)
        return run([*tool, program], fresh_folder(self._folder / "cwd"))
