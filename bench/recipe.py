"""Compiles a program and each of its edits once, and keeps the objects for later runs."""

import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.files import fresh_folder, read_source, write_source
from bench.process import CORES, BenchError, run, say
from bench.project import Project, step_folder, write_response_file
from bench.symbols import read_symbols, unresolved

RECORD = "prepared.json"


@dataclass(frozen=True)
class Edit:
    """New text for one source file."""

    source: str
    text: str


def object_name(source: str) -> str:
    return str(Path(source).with_suffix(".o")).replace("/", "-")


def upgrades(src: Path, sources: Sequence[str], newer: Path) -> Iterator[Edit]:
    """Replaces each file that differs in a newer release."""
    for source in sources:
        if (newer / source).exists():
            text = read_source(newer / source)
            if text != read_source(src / source):
                yield Edit(source, text)


def replace_once(text: str, old: str, new: str) -> str:
    if old not in text:
        raise BenchError(f"the text to edit is not in the source: {old}")
    return text.replace(old, new, 1)


@dataclass(frozen=True)
class Recipe(ABC):
    """How to obtain, compile, edit and link one program."""

    name: str
    flags: Sequence[str]
    driver: Sequence[str]
    libraries: Sequence[str] = ()
    edits: int = 0

    @abstractmethod
    def write_sources(self, src: Path) -> list[str]:
        """Fills the folder, and returns the files to compile, in link order."""

    def candidates(self, src: Path, sources: Sequence[str]) -> Iterator[Edit]:
        """Edits to try, in order, at most one to a file. Those that do not build are skipped."""
        return iter(())

    def compile_all(self, src: Path, sources: Sequence[str], into: Path) -> None:
        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(lambda source: self.compile(src, source, into), sources))

    def prepare(self, work: Path) -> Project:
        """Returns the project at step 0, compiling it unless an earlier run has."""
        folder = work / "projects" / self.name
        record = folder / RECORD
        stamp = [repr(self), run(["clang", "--version"])]
        if not record.exists() or self.record(folder)["stamp"] != stamp:
            say(f"Compiling {self.name}")
            src = fresh_folder(folder) / "src"
            sources = self.write_sources(src)
            self.compile_all(src, sources, fresh_folder(step_folder(folder, 0)))
            edited = self._compile_edits(folder, sources) if self.edits else []
            record.write_text(json.dumps({"stamp": stamp, "edited": edited, "sources": sources}))

        inputs = [f"obj/{object_name(each)}" for each in self.record(folder)["sources"]]
        project = Project(folder, self.driver, inputs, self.libraries, self.edits)
        project.reset()
        write_response_file(folder, project.arguments)
        return project

    def record(self, folder: Path) -> dict[str, list[str]]:
        """What was compiled: its `stamp`, its `sources`, and those `edited` by the series."""
        fields: dict[str, list[str]] = json.loads((folder / RECORD).read_text())
        return fields

    def compile(self, src: Path, source: str, into: Path) -> Path:
        output = into / object_name(source)
        run(["clang", *self.flags, "-c", source, "-o", output], src)
        return output

    def compile_edit(self, src: Path, edit: Edit, into: Path) -> Path:
        # In place, since the source's path ends up in the object.
        original = read_source(src / edit.source)
        write_source(src / edit.source, edit.text)
        try:
            return self.compile(src, edit.source, into)
        finally:
            write_source(src / edit.source, original)

    def _compile_edits(self, folder: Path, sources: Sequence[str]) -> list[str]:
        base = step_folder(folder, 0)
        symbols = {source: read_symbols(base / object_name(source)) for source in sources}
        tolerated = unresolved(symbols.values())
        edited: list[str] = []
        for edit in self.candidates(folder / "src", sources):
            into = fresh_folder(step_folder(folder, len(edited) + 1))
            try:
                compiled = self.compile_edit(folder / "src", edit, into)
            except BenchError:
                continue
            after = symbols | {edit.source: read_symbols(compiled)}
            if unresolved(after.values()) <= tolerated:
                symbols = after
                edited.append(edit.source)
            if len(edited) == self.edits:
                return edited
        shutil.rmtree(folder)
        raise BenchError(f"only {len(edited)} of {self.edits} edits of {self.name} build")
