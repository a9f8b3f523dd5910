"""A link from archives in which everything hits, against lld's DTLTO with its cache."""

import shutil
from collections.abc import Iterator
from dataclasses import replace

from bench.context import Context
from bench.files import ROOT
from bench.linkers import require_same_bytes, require_same_exports
from bench.process import BenchError, run
from bench.project import Project
from bench.rows import Figure, Row, Timing, typical

ARCHIVES = 4


def libgit2_debug(context: Context, objects: Project) -> Iterator[Row]:
    project = _archived(context, objects)
    distributor = ROOT / "bench/distributor.py"
    dtlto = context.lld(
        [
            f"--thinlto-distributor={distributor}",
            f"--thinlto-remote-compiler={shutil.which('clang')}",
        ]
    )
    # DTLTO's output can differ from in-process ThinLTO's, so the reference is a third linker.
    reference, relto = context.lld(), context.relto()
    for linker in (reference, dtlto, relto):
        linker.link(project)
    require_same_bytes(reference, relto)
    require_same_exports(dtlto, relto)

    theirs, ours = [], []
    for _ in range(context.repeats):
        theirs.append(dtlto.link(project))
        ours.append(relto.link(project))
        require_same_bytes(reference, relto)
    if any(link.compiled for link in (*theirs, *ours)):
        raise BenchError("a link with nothing changed missed its cache")

    label = "ThinLTO, libgit2 with -g in archives, nothing changed"
    yield Timing("unchanged", f"{label}, against DTLTO", typical(theirs), typical(ours))
    extracted = max(link.report["extracted"] for link in ours)
    yield Figure(f"{label}, extracted", extracted, " members")


def _archived(context: Context, project: Project) -> Project:
    archives = [str(context.scratch / f"lib{index}.a") for index in range(ARCHIVES)]
    for index, archive in enumerate(archives):
        run(["llvm-ar", "rc", archive, *project.part(index, ARCHIVES).inputs], project.folder)
    return replace(project, inputs=["-Wl,--whole-archive", *archives, "-Wl,--no-whole-archive"])
