"""A compiled program with a series of edits, ready to be linked at any step of that series.

Its folder holds:

    src/        the sources before any edit
    steps/00/   every object before any edit
    steps/NN/   the one object that edit NN changes
    obj/        the objects of the current step, which are the link's inputs
    link.rsp    the linker's arguments: `ld.lld @link.rsp -o out`, in this folder, replays a link
"""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

from bench.files import fresh_folder
from bench.process import Command, Usage, driver_command, measure


class Linkable(Protocol):
    """What a series of links needs of a program. Step 0 is the program before any edit."""

    @property
    def name(self) -> str: ...

    @property
    def edits(self) -> int: ...

    def reset(self) -> None:
        """Goes to step 0."""

    def apply(self, step: int) -> str:
        """Goes to this step from the one before, and returns the name of what changed."""

    def link(self, linker: Command, output: Path, settings: Mapping[str, str]) -> Usage: ...


def step_folder(project_folder: Path, step: int) -> Path:
    return project_folder / "steps" / f"{step:02}"


def write_response_file(folder: Path, arguments: Iterable[str]) -> None:
    escaped = (each.replace("\\", "\\\\").replace('"', '\\"') for each in arguments)
    (folder / "link.rsp").write_text("".join(f'"{each}"\n' for each in escaped))


def without_option(arguments: Sequence[str], option: str) -> list[str]:
    """Drops an option and the value that follows it."""
    at = arguments.index(option)
    return [*arguments[:at], *arguments[at + 2 :]]


@dataclass(frozen=True)
class Project:
    """A `Linkable` whose linker is called directly, with the arguments that clang would pass."""

    folder: Path
    driver: Sequence[str]
    inputs: Sequence[str]
    libraries: Sequence[str]
    edits: int
    series: str = "."  # The folder whose `steps/` holds the edits.

    @property
    def name(self) -> str:
        return self.folder.name

    @cached_property
    def arguments(self) -> list[str]:
        """The linker's arguments, less its output."""
        command = [*self.driver, "-fuse-ld=lld", *self.inputs, *self.libraries]
        return without_option(driver_command(command, self.folder)[1:], "-o")

    def part(self, index: int, parts: int) -> "Project":
        """One of several disjoint libraries that together hold all the modules."""
        return replace(self, inputs=self.inputs[index::parts])

    def reset(self) -> None:
        live = fresh_folder(self.folder / "obj")
        for compiled in step_folder(self.folder, 0).iterdir():
            shutil.copyfile(compiled, live / compiled.name)

    def apply(self, step: int) -> str:
        return self.install(self._edited(step))

    def undo(self, step: int) -> str:
        return self.install(self.original(self._edited(step)))

    def original(self, compiled: Path) -> Path:
        """That object before any edit."""
        return step_folder(self.folder, 0) / compiled.name

    def install(self, compiled: Path) -> str:
        """Writes the object among the link's inputs, as a compiler would."""
        live = self.folder / "obj" / compiled.name
        live.unlink(missing_ok=True)
        shutil.copyfile(compiled, live)
        return compiled.name

    def with_object(self, compiled: Path) -> "Project":
        """Adds an input in the middle, which renumbers the modules after it."""
        middle, new = len(self.inputs) // 2, f"obj/{self.install(compiled)}"
        return replace(self, inputs=[*self.inputs[:middle], new, *self.inputs[middle:]])

    def link(self, linker: Command, output: Path, settings: Mapping[str, str]) -> Usage:
        return measure([*linker, *self.arguments, "-o", output], self.folder, settings)

    def _edited(self, step: int) -> Path:
        (compiled,) = step_folder(self.folder / self.series, step).iterdir()
        return compiled
