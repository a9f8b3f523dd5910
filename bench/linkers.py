"""The two linkers. Each has a folder of its own for its cache and its output."""

import filecmp
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NotRequired, TypedDict

from bench.files import ROOT, fresh_folder, mirror
from bench.process import BenchError, Usage, run, say
from bench.project import Linkable
from bench.split_dwarf import KEPT
from bench.symbols import exports


class Module(TypedDict):
    """One job of a link, in relto's report."""

    hit: bool
    seconds: float
    object_bytes: int


class Report(TypedDict):
    """The fields of relto's report line that the benchmark reads."""

    mode: str
    route: NotRequired[str]
    tail_off: NotRequired[str]
    seconds: float
    jobs: int
    compiled: int
    remote: int
    extracted: int
    peak_bytes: int
    uploaded_bytes: int
    phases: dict[str, float]
    modules: list[Module]


@dataclass(frozen=True)
class Link(Usage):
    """A finished link."""

    compiled: int


@dataclass(frozen=True)
class ReltoLink(Link):
    report: Report

    @property
    def route(self) -> str:
        return self.report.get("route", "no route")


class Linker(ABC):
    """Starts with an empty cache, which it keeps from link to link."""

    def __init__(self, folder: Path, flags: Sequence[str] = ()) -> None:
        self.folder = fresh_folder(folder)
        self.flags = flags
        self.cache = folder / "cache"
        self.output = folder / "out"
        self.dwo = folder / KEPT
        self.started = 0.0  # When its last link began.

    @abstractmethod
    def link(self, project: Linkable) -> Link: ...

    def save(self, into: Path) -> None:
        """Copies what the next link will find: the cache, and any split DWARF."""
        into.mkdir(exist_ok=True)
        for kept in filter(Path.exists, (self.cache, self.dwo)):
            mirror(kept, into / kept.name)

    def restore(self, saved: Path) -> None:
        for kept in (self.cache, self.dwo):
            if (saved / kept.name).exists():
                mirror(saved / kept.name, kept)

    def _run(self, project: Linkable, command: list[str], settings: Mapping[str, str]) -> Usage:
        self.output.unlink(missing_ok=True)
        self.started = time.time()
        return project.link([*command, *self.flags], self.output, settings)


class Lld(Linker):
    """lld with its ThinLTO cache."""

    def link(self, project: Linkable) -> Link:
        before = self._entries()
        usage = self._run(project, ["ld.lld", f"--thinlto-cache-dir={self.cache}"], {})
        return Link(**vars(usage), compiled=len(self._entries() - before))

    def _entries(self) -> set[Path]:
        return set(self.cache.glob("llvmcache-*"))


class Relto(Linker):
    """relto with its default settings, but for those given."""

    def __init__(
        self, binary: Path, folder: Path, flags: Sequence[str], settings: Mapping[str, str]
    ) -> None:
        super().__init__(folder, flags)
        self.binary = binary
        self.settings = dict(settings)

    def link(self, project: Linkable) -> ReltoLink:
        return self.reported(lambda settings: self._run(project, [str(self.binary)], settings))

    def reported(self, build: Callable[[Mapping[str, str]], Usage]) -> ReltoLink:
        """`build` takes the settings, and must do one link."""
        report_file, no_settings = self.folder / "report.json", self.folder / "empty.toml"
        report_file.write_text("")
        no_settings.touch()
        settings = self.settings | {
            "RELTO_CACHE_DIR": str(self.cache),
            "RELTO_CONFIG": str(no_settings),
            "RELTO_REPORT": str(report_file),
        }
        usage = build(settings)
        line = report_file.read_text()
        if line.count("\n") != 1:
            raise BenchError(f"{report_file} does not hold the one report line of a link")
        report: Report = json.loads(line)
        if report["mode"] == "passthrough":
            raise BenchError(f"relto left the link to lld: {line}")
        return ReltoLink(**vars(usage), compiled=report["compiled"], report=report)


def build_relto() -> Path:
    say("Building relto")
    command = [
        "cargo",
        "build",
        "--release",
        "--locked",
        "--message-format=json-render-diagnostics",
    ]
    messages = map(json.loads, run(command, ROOT).splitlines())
    programs = (Path(each["executable"]) for each in messages if each.get("executable"))
    return next(program for program in programs if program.name == "relto")


def require_same_bytes(one: Linker, other: Linker) -> None:
    _require_same_file(one.output, other.output)


def require_same_dwo(lld: Linker, other: Linker) -> None:
    """Only the files of lld's last link count: on a hit it leaves whatever is there."""
    for file in lld.dwo.glob("*.dwo"):
        if file.stat().st_mtime >= lld.started:
            _require_same_file(file, other.dwo / file.name)


def _require_same_file(one: Path, other: Path) -> None:
    filecmp.clear_cache()
    if not filecmp.cmp(one, other, shallow=False):
        raise BenchError(f"{one} and {other} differ")


def require_same_exports(one: Linker, other: Linker) -> None:
    if differing := exports(one.output) ^ exports(other.output):
        raise BenchError(f"only one of {one.output} and {other.output} exports {min(differing)}")
