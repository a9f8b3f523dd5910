"""Every suite by name, with the projects that it links."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench import edit_loop, small_edits
from bench.project import Linkable
from bench.projects import cadical, generated, highs, kernels, libgit2, lua, openssl, sqlite
from bench.projects.rust import FD, HEXYL, HEXYL_THIN, Crate
from bench.recipe import Recipe
from bench.rows import Row
from bench.suites import (
    archives,
    big_cache,
    concurrent,
    partitions,
    program,
    rust,
    shared_cache,
    simulation,
    thin,
)

Prepared = Linkable | Crate | small_edits.SmallEdits | edit_loop.EditLoop
Prepare = Callable[[Path], Prepared]


class Suite:
    """`measure` takes the run's context, then each of the prepared projects."""

    def __init__(
        self, measure: Callable[..., Iterator[Row]], *projects: Prepare, release: int | None = None
    ) -> None:
        self.measure = measure
        self.release = release
        self._projects = projects

    def prepare(self, work: Path) -> list[Prepared]:
        return [prepare(work) for prepare in self._projects]


def _with_small_edits(recipe: Recipe) -> Prepare:
    return partial(small_edits.prepare, recipe)


SUITES = {
    "thin": Suite(thin.LIBGIT2.every_link, _with_small_edits(libgit2.THIN)),
    "thin-19": Suite(thin.LIBGIT2_19.cold_and_series, libgit2.THIN_19.prepare, release=19),
    "openssl": Suite(thin.OPENSSL.every_link, _with_small_edits(openssl.THIN)),
    "thin-debug": Suite(thin.LIBGIT2_DEBUG.cold_and_series, libgit2.THIN_DEBUG.prepare),
    "edit-loop": Suite(
        thin.LIBGIT2_LOOP.edit_loop,
        partial(edit_loop.prepare, libgit2.THIN_DEBUG, libgit2.OFTEN_EDITED),
    ),
    "split-dwarf": Suite(
        thin.LIBGIT2_SPLIT_DWARF.cold_and_series, libgit2.THIN_SPLIT_DWARF.prepare
    ),
    "profile": Suite(thin.LIBGIT2_PROFILE.cold_and_series, libgit2.THIN_PROFILE.prepare),
    "highs": Suite(thin.HIGHS.cold_and_series, highs.THIN.prepare),
    "highs-debug": Suite(thin.HIGHS_DEBUG.cold_and_series, highs.THIN_DEBUG.prepare),
    "scale": Suite(thin.scale, *map(_with_small_edits, generated.THIN_SIZES)),
    "full": Suite(partitions.libgit2, libgit2.FULL.prepare),
    "full-debug": Suite(partitions.libgit2_debug, libgit2.FULL_DEBUG.prepare),
    "amdgpu": Suite(partitions.amdgpu, kernels.AMDGPU.prepare),
    "rust": Suite(rust.edits, HEXYL.prepare, FD.prepare),
    "rust-thin": Suite(rust.edits, HEXYL_THIN.prepare),
    "sqlite": Suite(partitions.sqlite, sqlite.THIN.prepare),
    "program": Suite(
        program.measure,
        sqlite.FULL_DEBUG.prepare,
        lua.FULL.prepare,
        lua.FULL_PROFILE.prepare,
        cadical.FULL.prepare,
        HEXYL.prepare,
        *(recipe.prepare for recipe in lua.FIRMWARE),
    ),
    "split-scale": Suite(partitions.split_scale, *(size.prepare for size in generated.FULL_SIZES)),
    "shared-cache": Suite(shared_cache.libgit2, libgit2.THIN.prepare),
    "checkouts": Suite(shared_cache.checkouts, *(each.prepare for each in libgit2.CHECKOUTS)),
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
