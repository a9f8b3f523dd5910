"""Samples the memory of the processes that the benchmark has started."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self


class Peak:
    """The highest value that a gauge showed during a `with` block."""

    def __init__(self, gauge: Callable[[], int], interval: float) -> None:
        self.bytes = 0
        self._gauge = gauge
        self._interval = interval
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._sample)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _sample(self) -> None:
        while not self._done.wait(self._interval):
            self.bytes = max(self.bytes, self._gauge())


def summed_pss() -> int:
    """Memory in use by all descendants, with each shared page counted once."""
    return sum(_size(process / "smaps_rollup", "Pss") for process in _descendants())


def largest_peak_of(program: Path) -> int:
    """The highest resident size so far of any descendant that runs this program."""
    peaks = [0]
    for process in _descendants():
        with suppress(OSError):
            if (process / "exe").samefile(program):
                peaks.append(_size(process / "status", "VmHWM"))
    return max(peaks)


def _descendants() -> Iterator[Path]:
    children: dict[str, list[Path]] = {}
    for process in Path("/proc").glob("[0-9]*"):
        if fields := _read(process / "stat").rpartition(")")[2].split():
            children.setdefault(fields[1], []).append(process)
    pending = children.pop(str(os.getpid()), [])
    while pending:
        process = pending.pop()
        pending += children.pop(process.name, [])
        yield process


def _size(file: Path, key: str) -> int:
    match = re.search(rf"^{key}:\s+(\d+) kB", _read(file), re.MULTILINE)
    return int(match[1]) * 1024 if match else 0


def _read(file: Path) -> str:
    """Gives nothing for a process that has ended."""
    try:
        return file.read_text(errors="replace")
    except OSError:
        return ""
