"""A link from archives in which everything hits, against lld's DTLTO with its cache."""

import shutil
from collections.abc import Iterator
from dataclasses import replace

from bench.context import Context
from bench.files import ROOT
from bench.linkers import Lld, Relto, require_same_bytes, require_same_exports
from bench.native import renew_native_object, with_native_object
from bench.process import BenchError, run, say
from bench.project import Project
from bench.rounds import Rounds
from bench.rows import Figure, Row, Timing
from bench.sides import EXACT, LLD

ARCHIVES = 4


def libgit2_debug(context: Context, objects: Project) -> Iterator[Row]:
    project = with_native_object(_archived(context, objects))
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

    label = "ThinLTO, libgit2 with -g in archives"
    unchanged = _all_hits(context, project, dtlto, relto, reference, is_renewed=False)
    renewed = _all_hits(context, project, dtlto, relto, reference, is_renewed=True)
    for name, rounds in (("unchanged", unchanged), ("hits", renewed)):
        what = f"{label}, {rounds.what}, against DTLTO"
        yield Timing(name, what, rounds.cost(LLD), rounds.cost(EXACT))
    links = (*unchanged.reported(EXACT), *renewed.reported(EXACT))
    extracted = max(link.report["extracted"] for link in links)
    yield Figure(f"{label}, all hits, extracted", extracted, " members")


def _all_hits(
    context: Context, project: Project, dtlto: Lld, relto: Relto, reference: Lld, is_renewed: bool
) -> Rounds:
    rounds = Rounds("a native object changed" if is_renewed else "nothing changed")
    for run_number in range(context.repeats):
        if is_renewed:
            renew_native_object(project)
            reference.link(project)
        if run_number % 2 == 0:
            rounds.add(LLD, dtlto.link(project))
        rounds.add(EXACT, relto.link(project))
        if run_number % 2 == 1:
            rounds.add(LLD, dtlto.link(project))
        require_same_bytes(reference, relto)
    say(f"{project.name} in archives, {rounds}")
    if any(link.compiled for links in rounds.links.values() for link in links):
        raise BenchError("a link with no module changed missed its cache")
    return rounds


def _archived(context: Context, project: Project) -> Project:
    archives = [str(context.scratch / f"lib{index}.a") for index in range(ARCHIVES)]
    for index, archive in enumerate(archives):
        run(["llvm-ar", "rc", archive, *project.part(index, ARCHIVES).inputs], project.folder)
    return replace(project, inputs=["-Wl,--whole-archive", *archives, "-Wl,--no-whole-archive"])
