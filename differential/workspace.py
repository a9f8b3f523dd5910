"""A folder in which one job links programs both ways."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from . import commands, debug_lines
from .builder import Build, Builder
from .compare import Outcome
from .config import Config
from .flavours import FLAVOURS
from .process import Result, run
from .steps import Step
from .toolchain import Toolchain

NO_REPORT = '{"mode": "passthrough", "reason": "relto wrote no report"}'
MODULE = re.compile(r"m\d+\.o")

Imports = dict[str, list[str]]


@dataclass(frozen=True)
class Report:
    passed_on: str | None
    route: str
    jobs: int
    hits: list[str]


class Workspace:
    def __init__(
        self, root: Path, toolchain: Toolchain, relto: Path, variables: Mapping[str, str]
    ) -> None:
        self.root, self.toolchain, self.variables = root, toolchain, variables
        self.folder = root / "work"
        for name in ("work", "tmp", "run", "home", "shim"):
            (root / name).mkdir(mode=0o700, parents=True)
        for name in commands.LIBRARY_FOLDERS:
            (self.folder / name).mkdir()
        for name in ("runtime.o", "loader"):
            shutil.copy(toolchain.folder / name, self.folder)
        for linker in {flavour.linker for flavour in FLAVOURS.values()}:
            (root / "shim" / linker).symlink_to(relto)
        self.environment = {
            # Or the times of objects would end up in a Mach-O output.
            "ZERO_AR_DATE": "1",
            "HOME": str(root / "home"),
            "TMPDIR": str(root / "tmp"),
            "XDG_RUNTIME_DIR": str(root / "run"),
            "RELTO_CACHE_DIR": str(root / "cache"),
            "RELTO_REPORT": str(root / "report"),
        }
        self.builder = Builder(root / "build", toolchain, self.environment)
        self.inputs: set[str] = set()
        self.references: dict[Build, tuple[Outcome, Imports]] = {}

    def forget(self) -> None:
        """Between series, which share nothing."""
        self.builder.products.clear()
        self.references.clear()

    def start(self) -> None:
        """Leaves nothing of earlier links."""
        shutil.rmtree(self.root / "cache", ignore_errors=True)
        (self.folder / commands.OUTPUT).unlink(missing_ok=True)

    def take(self, step: Step, config: Config) -> Build:
        """Brings the folder to this step, and touches no input that is already right."""
        build = self.builder.build(step, config)
        if step.command:
            self.run(["bash", "-c", step.command], config)
        inputs = dict(build.inputs)
        for name in self.inputs - inputs.keys():
            (self.folder / name).unlink(missing_ok=True)
        for name, content in inputs.items():
            write(self.folder / name, content, step.keeps_times)
        self.inputs = set(inputs)
        return build

    def reference(self, build: Build) -> tuple[Outcome, Imports]:
        """Plain lld's outcome, and the modules from which each module imports."""
        if build not in self.references:
            config = build.config
            command = [config.flavour.linker, *build.arguments]
            listing = [*command, *config.flavour.list_imports.split()]
            with self.output_aside():
                outcome = self.link(listing if "elf" in config else command, config, {})
                if "elf" not in config and "eager" in config:
                    self.run(listing, config)
            self.references[build] = outcome, self.collect_imports()
        return self.references[build]

    @contextmanager
    def output_aside(self) -> Iterator[None]:
        """relto must find its own last output, and never lld's."""
        output, aside = self.folder / commands.OUTPUT, self.root / "aside"
        with suppress(FileNotFoundError):
            output.rename(aside)
        yield
        output.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            aside.rename(output)

    def collect_imports(self) -> Imports:
        imports = {}
        for file in list(self.folder.rglob("*.imports")):
            for name in MODULE.findall(file.name):
                imports[name] = sorted(MODULE.findall(file.read_text()))
            file.unlink()
            file.with_suffix(".thinlto.bc").unlink(missing_ok=True)
        return imports

    def under_test(self, build: Build, step: Step) -> tuple[Outcome, Report]:
        file = self.root / "report"
        file.write_text("")
        relto = str(self.root / "shim" / build.config.flavour.linker)
        variables = {**build.config.variables, **self.variables}
        if step.is_exact:
            del variables["RELTO_EXACT"]
        outcome = self.link([relto, *build.arguments], build.config, variables)
        lines = file.read_text().splitlines()
        report = json.loads(lines[-1] if lines else NO_REPORT)
        hits = [job["name"] for job in report.get("modules", []) if job["hit"]]
        return outcome, Report(
            report.get("reason", "") if report["mode"] == "passthrough" else None,
            report.get("route", "none"),
            report.get("jobs", 0),
            [next(iter(MODULE.findall(name)), name) for name in hits],
        )

    def stale_line(self, build: Build, expected: Outcome, got: Outcome) -> debug_lines.Place | None:
        def dump(outcome: Outcome) -> str:
            file = self.root / "dumped"
            file.write_bytes(outcome.files[commands.OUTPUT])
            return self.run([*debug_lines.DUMP, str(file)], build.config).printed

        return debug_lines.stale(dump(got), lambda: dump(expected), build.sources)

    def link(self, command: list[str], config: Config, variables: Mapping[str, str]) -> Outcome:
        output, split = self.folder / commands.OUTPUT, self.folder / "dwo"
        shutil.rmtree(split, ignore_errors=True)
        result = self.run(command, config, **variables)
        paths = [path for path in (output, *sorted(split.rglob("*"))) if path.is_file()]
        files = {str(path.relative_to(self.folder)): path.read_bytes() for path in paths}
        is_run = "runs" in config and result.code == 0 and output.exists()
        ran = run(commands.launch(config), self.folder, {}) if is_run else None
        return Outcome(result, files, ran)

    def run(self, command: list[str], config: Config, **variables: str) -> Result:
        return run(command, self.folder, self.environment | self.toolchain.of(config) | variables)


def write(file: Path, content: bytes, keeps_time: bool) -> None:
    old = file.stat() if file.exists() else None
    if old and file.read_bytes() == content:
        return
    file.write_bytes(content)
    if old and keeps_time:
        os.utime(file, ns=(old.st_atime_ns, old.st_mtime_ns))
