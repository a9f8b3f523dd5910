"""Links beside 100,000 old cache entries, against the same links with a cache of their own."""

import fcntl
import hashlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from bench.context import Context
from bench.linkers import Relto, require_same_bytes
from bench.project import Project
from bench.rows import Figure, Row, typical

ENTRIES = 100_000
ENTRY_BYTES = 1024
PARTS = 8


def libgit2(context: Context, project: Project) -> Iterator[Row]:
    small, big = context.relto(), context.relto()
    _fill(big.cache)

    def compare(what: str, part: Project, repeats: int) -> Figure:
        label = f"Beside {ENTRIES:,} cache entries, {what}"
        return _compare(context, label, part, repeats, small, big)

    # Short links, in which any cost of pruning stands out.
    yield compare("all misses", project.part(0, PARTS), 1)
    yield compare("nothing changed", project.part(0, PARTS), context.repeats)
    big.settings["RELTO_MAX_SIZE"] = f"{ENTRIES * ENTRY_BYTES // 2048}KiB"
    yield compare("all misses, twice the size limit", project.part(1, PARTS), 1)
    _wait_for_pruning(big.cache)


def _compare(
    context: Context, label: str, project: Project, repeats: int, small: Relto, big: Relto
) -> Figure:
    lld = context.lld()
    lld.link(project)
    alone, beside = [], []
    for _ in range(repeats):
        alone.append(small.link(project))
        beside.append(big.link(project))
        require_same_bytes(lld, small)
        require_same_bytes(lld, big)
    ratio = typical(beside).seconds / typical(alone).seconds
    detail = f"alone {typical(alone)}, beside them {typical(beside)}"
    return Figure(label, ratio, " of the time alone", detail)


def _wait_for_pruning(cache: Path) -> None:
    """It goes on after the link, and would disturb the next suite."""
    time.sleep(1)
    with (cache / "v1/pruning").open() as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)


def _fill(cache: Path) -> None:
    a_day_ago = time.time() - 24 * 3600
    for index in range(ENTRIES):
        name = hashlib.sha256(str(index).encode()).hexdigest()
        entry = cache / "v1/entries" / name[:2] / name
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.write_bytes(bytes(ENTRY_BYTES))
        os.utime(entry, (a_day_ago - index, a_day_ago - index))
    os.sync()  # Or writing them back would slow the links that follow.
