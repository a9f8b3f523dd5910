"""A folder in which one job builds programs and links them both ways."""

import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from . import commands
from .compare import Outcome
from .config import Config
from .model import Program
from .process import run
from .render import Sources, Unit
from .toolchain import Toolchain

# These add lists of imports beside the inputs, and leave the output alone.
LIST_IMPORTS = ("--thinlto-emit-index-files", "--thinlto-emit-imports-files")
NO_REPORT = '{"mode": "passthrough", "reason": "relto wrote no report"}'
MODULE = re.compile(r"m\d+\.o")


class CompileError(Exception):
    pass


@dataclass(frozen=True)
class Build:
    config: Config
    arguments: tuple[str, ...]
    inputs: tuple[tuple[str, bytes], ...]


@dataclass(frozen=True)
class Report:
    passed_on: str | None
    jobs: int
    hits: list[str]


class Workspace:
    def __init__(
        self, root: Path, toolchain: Toolchain, relto: Path, variables: Mapping[str, str]
    ) -> None:
        self.root, self.toolchain, self.relto, self.variables = root, toolchain, relto, variables
        self.folder = root / "work"
        for name in ("work", "tmp", "run", "home"):
            (root / name).mkdir(mode=0o700, parents=True)
        for name in ("runtime.o", "loader"):
            shutil.copy(toolchain.folder / name, self.folder)
        self.environment = {
            **toolchain.environment,
            "HOME": str(root / "home"),
            "TMPDIR": str(root / "tmp"),
            "XDG_RUNTIME_DIR": str(root / "run"),
            "RELTO_CACHE_DIR": str(root / "cache"),
            "RELTO_REPORT": str(root / "report"),
        }
        self.written: dict[str, bytes] = {}
        self.objects: dict[tuple[object, ...], bytes] = {}
        self.references: dict[Build, tuple[Outcome, dict[str, list[str]]]] = {}

    def forget(self) -> None:
        """Between series, which share nothing."""
        self.objects.clear()
        self.references.clear()

    def empty_cache(self) -> None:
        shutil.rmtree(self.root / "cache", ignore_errors=True)

    def write(self, name: str, content: bytes) -> None:
        if self.written.get(name) != content:
            (self.folder / name).write_bytes(content)
            self.written[name] = content

    def build(self, program: Program, config: Config) -> Build:
        sources = Sources(program, config)
        inputs = {f"{unit.module.name}.o": self.compile(unit, config) for unit in sources.units()}
        inputs |= {name: text.encode() for name, text in sources.link_files().items()}
        for name, content in inputs.items():
            self.write(name, content)
        if command := commands.archive(program, config):
            (self.folder / commands.ARCHIVE).unlink(missing_ok=True)
            self.must_run(command)
        arguments = commands.link(program, config, self.toolchain.system_arguments(config))
        return Build(config, tuple(arguments), tuple(inputs.items()))

    def compile(self, unit: Unit, config: Config) -> bytes:
        command = commands.compile_unit(unit, config)
        key = (*command, *unit.files.items())
        if key not in self.objects:
            for name, text in unit.files.items():
                self.write(name, text.encode())
            self.written.pop(command[-1], None)
            if unit.module.language == "rs":
                command.insert(1, f"--remap-path-prefix={self.folder}=.")
            self.must_run(command)
            self.objects[key] = self.written[command[-1]] = (self.folder / command[-1]).read_bytes()
        return self.objects[key]

    def must_run(self, command: list[str]) -> None:
        result = run(command, self.folder, self.environment)
        if result.code:
            errors = (line for line in result.printed.splitlines() if "error" in line)
            raise CompileError(next(errors, result.printed))

    def reference(self, build: Build) -> tuple[Outcome, dict[str, list[str]]]:
        """Plain lld's outcome, and the modules from which each module imports."""
        if build not in self.references:
            outcome = self.link(["ld.lld", *build.arguments, *LIST_IMPORTS], build.config, {})
            imports = {}
            for file in self.folder.glob("*.imports"):
                for name in MODULE.findall(file.name):
                    imports[name] = sorted(MODULE.findall(file.read_text()))
                file.unlink()
                file.with_suffix(".thinlto.bc").unlink(missing_ok=True)
            self.references[build] = outcome, imports
        return self.references[build]

    def under_test(self, build: Build) -> tuple[Outcome, Report]:
        file = self.root / "report"
        file.write_text("")
        variables = {**build.config.variables, **self.variables}
        outcome = self.link([str(self.relto), *build.arguments], build.config, variables)
        lines = file.read_text().splitlines()
        report = json.loads(lines[-1] if lines else NO_REPORT)
        hits = [job["name"] for job in report.get("modules", []) if job["hit"]]
        return outcome, Report(
            report.get("reason", "") if report["mode"] == "passthrough" else None,
            report.get("jobs", 0),
            [next(iter(MODULE.findall(name)), name) for name in hits],
        )

    def link(self, command: list[str], config: Config, variables: Mapping[str, str]) -> Outcome:
        output, split = self.folder / commands.OUTPUT, self.folder / "dwo"
        output.unlink(missing_ok=True)
        shutil.rmtree(split, ignore_errors=True)
        result = run(command, self.folder, {**self.environment, **variables})
        paths = [path for path in (output, *sorted(split.rglob("*"))) if path.is_file()]
        files = {str(path.relative_to(self.folder)): path.read_bytes() for path in paths}
        is_run = "runs" in config and result.code == 0 and output.exists()
        ran = run(commands.launch(config), self.folder, {}) if is_run else None
        return Outcome(result, files, ran)
