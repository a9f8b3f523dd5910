"""Stores each suite's latest figures, with the machine and the versions that gave them."""

import json
import os
import platform
import re
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import Any

from bench.context import Context
from bench.process import CORES, run
from bench.rows import Cost, Figure, Row, Timing


@dataclass(frozen=True)
class Result:
    timings: list[Timing]
    figures: list[Figure]
    command: str
    date: str
    hardware: str
    versions: str


def result_of(suite: str, rows: list[Row], context: Context) -> Result:
    return Result(
        timings=[row for row in rows if isinstance(row, Timing)],
        figures=[row for row in rows if isinstance(row, Figure)],
        command=" ".join(["scripts/bench", suite, *_changed_options(context)]),
        date=date.today().isoformat(),
        hardware=_hardware(),
        versions=_versions(context),
    )


def load(file: Path) -> dict[str, Result]:
    stored = json.loads(file.read_text()) if file.exists() else {}
    return {suite: _parse(fields) for suite, fields in stored.items()}


def store(file: Path, suite: str, result: Result) -> None:
    """Replaces this suite's result, and keeps the others."""
    merged = {name: asdict(each) for name, each in (load(file) | {suite: result}).items()}
    file.write_text(json.dumps(merged, indent=1) + "\n")


def _parse(fields: dict[str, Any]) -> Result:
    timings = [
        Timing(row["name"], row["label"], Cost(**row["lld"]), Cost(**row["relto"]))
        for row in fields["timings"]
    ]
    figures = [Figure(**row) for row in fields["figures"]]
    return Result(**{**fields, "timings": timings, "figures": figures})


def _changed_options(context: Context) -> list[str]:
    defaults = asdict(Context(context.work, context.binary))
    changed = {name: value for name, value in asdict(context).items() if value != defaults[name]}
    return [f"--{name.replace('_', '-')} {value}" for name, value in changed.items()]


def _hardware() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{CORES} cores of {model[1] if model else platform.machine()}, {memory:.0f} GiB"


def _versions(context: Context) -> str:
    programs = (context.binary, "ld.lld", "rustc")
    lines = (run([program, "--version"]).partition("\n")[0] for program in programs)
    return ", ".join(line.partition(" (")[0] for line in lines)
