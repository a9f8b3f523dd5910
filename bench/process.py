"""Runs other programs, and measures what they cost."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]

CORES = len(os.sched_getaffinity(0))


class BenchError(Exception):
    """A failure that makes the run's figures worthless."""


@dataclass(frozen=True)
class Usage:
    """What a command cost, with the processes that it waited for."""

    seconds: float
    cpu_seconds: float
    peak_bytes: int  # Of the largest single process.


def say(message: str) -> None:
    """Reports progress, apart from the results on standard output."""
    print(message, file=sys.stderr, flush=True)


def run(command: Command, cwd: Path | None = None) -> str:
    """Returns the command's standard output."""
    return _finish(command, cwd).stdout


def driver_command(command: Command, cwd: Path) -> list[str]:
    """Returns the last command that this clang command would run."""
    return shlex.split(_finish([*command, "-###"], cwd).stderr.splitlines()[-1])


def measure(command: Command, cwd: Path, settings: Mapping[str, str] | None = None) -> Usage:
    """Times the command, without the caller's relto settings, jobserver or Rust flags."""
    hidden = ("RELTO_", "MAKEFLAGS", "MFLAGS", "CARGO_MAKEFLAGS", "CARGO_ENCODED_RUSTFLAGS")
    env = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    env.update(settings or {})
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        child = subprocess.Popen(
            command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        _require_success(command, child.returncode, log.read().decode(errors="replace"))
    return Usage(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def _finish(command: Command, cwd: Path | None) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    _require_success(command, done.returncode, done.stderr)
    return done


def _require_success(command: Command, code: int, output: str) -> None:
    if code != 0:
        shown = shlex.join(map(str, command))[:300]
        raise BenchError(f"exit code {code} from {shown}\n{output[-4000:]}")
