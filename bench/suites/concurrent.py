"""Eight cold links at once, as `ninja -j` starts them: their time and their memory together."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from bench.context import Context
from bench.linkers import Linker, require_same_bytes
from bench.memory import Peak, summed_pss
from bench.process import Usage
from bench.project import Project
from bench.rows import Row, Timing, memory_ratio, total, typical

LINKS = 8


def libgit2(context: Context, project: Project) -> Iterator[Row]:
    # Disjoint parts, since relto would compile the modules of equal links only once.
    parts = [project.part(index, LINKS) for index in range(LINKS)]
    theirs, ours = [], []
    for _ in range(context.cold_repeats):
        llds, reltos = [context.lld() for _ in parts], [context.relto() for _ in parts]
        theirs.append(_at_once(llds, parts))
        ours.append(_at_once(reltos, parts))
        for lld, relto in zip(llds, reltos, strict=True):
            require_same_bytes(lld, relto)

    label = f"ThinLTO, {LINKS} cold links at once"
    yield Timing("cold", label, typical(theirs), typical(ours))
    lld_peak, relto_peak = (max(each.peak_bytes for each in side) for side in (theirs, ours))
    yield memory_ratio(f"{label}, peak of summed PSS", lld_peak, relto_peak)


def _at_once(linkers: Sequence[Linker], projects: Sequence[Project]) -> Usage:
    """Runs the links on one cache, and gives the cost of them all."""
    for linker, project in zip(linkers, projects, strict=True):
        linker.cache = linkers[0].cache
        _ = project.arguments  # Asks clang before the clock starts.
    with Peak(summed_pss, interval=0.25) as peak, ThreadPoolExecutor(len(linkers)) as pool:
        start = time.perf_counter()
        links = list(pool.map(lambda linker, project: linker.link(project), linkers, projects))
        seconds = time.perf_counter() - start
    return Usage(seconds, total(links).cpu_seconds, peak.bytes)
