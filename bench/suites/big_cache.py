"""Links beside 100,000 old cache entries, against the same links with a cache of their own."""

import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench.context import Context
from bench.linkers import Lld, Relto, require_same_bytes
from bench.native import renew_native_object, with_native_object
from bench.process import BenchError
from bench.project import Project
from bench.rows import Figure, Row, typical

ENTRIES = 100_000
ENTRY_BYTES = 1024
PARTS = 8


def libgit2(context: Context, project: Project) -> Iterator[Row]:
    # Eager, so that every module goes through the entries.
    small, big = context.relto(RELTO_EAGER="1"), context.relto(RELTO_EAGER="1")
    _fill(big.cache)
    # Short links, in which any cost of pruning stands out.
    first, second = (with_native_object(project.part(index, PARTS)) for index in (0, 1))

    def forget_last_link() -> None:
        renew_native_object(first)
        for relto in (small, big):
            shutil.rmtree(relto.cache / "v1/links", ignore_errors=True)

    compare = partial(_compare, context.lld(), small, big)
    yield compare("all misses", first)
    yield compare("nothing changed", first, context.repeats)
    yield compare("all hits", first, context.repeats, forget_last_link)
    big.settings["RELTO_MAX_SIZE"] = f"{ENTRIES * ENTRY_BYTES // 2048}KiB"
    yield compare("all misses, twice the size limit", second)
    _wait_for_pruning(big.cache)


def _compare(
    lld: Lld,
    small: Relto,
    big: Relto,
    what: str,
    project: Project,
    repeats: int = 1,
    before_each: Callable[[], None] = lambda: None,
) -> Figure:
    alone, beside = [], []
    for _ in range(repeats):
        before_each()
        lld.link(project)
        alone.append(small.link(project))
        beside.append(big.link(project))
        require_same_bytes(lld, small)
        require_same_bytes(lld, big)
    if repeats > 1 and any(link.compiled for link in (*alone, *beside)):
        raise BenchError("a link with no module changed missed its cache")
    label = f"Beside {ENTRIES:,} cache entries, {what}"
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
