"""Every suite by name, with the projects that it links."""

from collections.abc import Callable, Iterator
from pathlib import Path

from bench.project import Linkable
from bench.projects import generated, hexyl, highs, kernels, libgit2, sqlite
from bench.rows import Row
from bench.suites import (
    archives,
    big_cache,
    concurrent,
    partitions,
    program,
    shared_cache,
    simulation,
    thin,
)

Prepare = Callable[[Path], Linkable]


class Suite:
    """`measure` takes the run's context, then each of the prepared projects."""

    def __init__(self, measure: Callable[..., Iterator[Row]], *projects: Prepare) -> None:
        self.measure = measure
        self._projects = projects

    def prepare(self, work: Path) -> list[Linkable]:
        return [prepare(work) for prepare in self._projects]


SUITES = {
    "thin": Suite(thin.libgit2, libgit2.THIN.prepare),
    "thin-debug": Suite(thin.libgit2_debug, libgit2.THIN_DEBUG.prepare),
    "highs": Suite(thin.highs, highs.THIN.prepare),
    "scale": Suite(thin.scale, *(size.prepare for size in generated.THIN_SIZES)),
    "full": Suite(partitions.libgit2, libgit2.FULL.prepare),
    "full-debug": Suite(partitions.libgit2_debug, libgit2.FULL_DEBUG.prepare),
    "amdgpu": Suite(partitions.amdgpu, kernels.AMDGPU.prepare),
    "rust": Suite(partitions.rust, hexyl.prepare),
    "sqlite": Suite(partitions.sqlite, sqlite.THIN.prepare),
    "program": Suite(program.sqlite, sqlite.FULL_DEBUG.prepare),
    "split-scale": Suite(partitions.split_scale, *(size.prepare for size in generated.FULL_SIZES)),
    "shared-cache": Suite(shared_cache.libgit2, libgit2.THIN.prepare),
    "archives": Suite(archives.libgit2_debug, libgit2.THIN_DEBUG.prepare),
    "concurrent": Suite(concurrent.libgit2, libgit2.THIN.prepare),
    "big-cache": Suite(big_cache.libgit2, libgit2.THIN.prepare),
    "simulation": Suite(
        simulation.cluster,
        generated.THIN_SIZES[-1].prepare,
        libgit2.THIN.prepare,
        highs.THIN.prepare,
    ),
}
