"""Simulates three orders of starting jobs, on job times recorded in real links."""

import heapq
from collections.abc import Iterator, Sequence

from bench.context import Context
from bench.linkers import Module, require_same_bytes
from bench.project import Project
from bench.recordings import KEPT, record, recorded
from bench.rows import Row, number

CORE_COUNTS = (2, 16, 64)


def simulate(context: Context, *projects: Project) -> Iterator[Row]:
    for project in projects:
        earlier, jobs = _two_recordings(context, project)
        yield from _rows(project.name, jobs, {job["name"]: job["seconds"] for job in earlier})


def _two_recordings(context: Context, project: Project) -> list[list[Module]]:
    """Reuses the cold links of other suites, and adds what is missing."""
    linkers = [context.relto() for _ in range(KEPT - len(recorded(context.work, project.name)))]
    record(context.work, project.name, [linker.link(project) for linker in linkers])
    for linker in linkers[1:]:
        require_same_bytes(linkers[0], linker)
    return recorded(context.work, project.name)


def _rows(name: str, jobs: Sequence[Module], remembered: dict[str, float]) -> Iterator[Row]:
    by_size = sorted(jobs, key=lambda job: -job["size"])
    by_time = sorted(by_size, key=lambda job: -remembered.get(job["name"], 0))
    times = [job["seconds"] for job in jobs]
    for cores in CORE_COUNTS:
        bound = max(sum(times) / cores, *times)
        in_order, largest, ours = (_makespan(each, cores) for each in (jobs, by_size, by_time))
        detail = (
            f"bound {number(bound)} s; link order {in_order / bound:.3f}, "
            f"largest first {largest / bound:.3f}"
        )
        label = f"{name}, simulated makespan on {cores} cores"
        yield Row(label, ours / bound, " of the bound", ("at most", 1.05), detail)


def _makespan(jobs: Sequence[Module], cores: int) -> float:
    """When the last job ends, if each in turn takes the first free core."""
    free_at = [0.0] * cores
    for job in jobs:
        heapq.heapreplace(free_at, free_at[0] + job["seconds"])
    return max(free_at)
