"""Runs one child."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

SECONDS_ALLOWED = 120


@dataclass(frozen=True)
class Result:
    code: int
    printed: str


def run(command: Sequence[str], folder: Path, environment: Mapping[str, str]) -> Result:
    with subprocess.Popen(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        process_group=0,
    ) as child:
        try:
            printed, _ = child.communicate(timeout=SECONDS_ALLOWED)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            return Result(-signal.SIGKILL, f"still running after {SECONDS_ALLOWED} s")
    return Result(child.returncode, printed.decode(errors="replace"))
