"""ThinLTO links against lld with its cache: cold, with nothing changed, and after edits."""

from collections.abc import Iterator

from bench.context import Context
from bench.duel import Duel, Rounds
from bench.project import Project
from bench.recordings import record
from bench.rows import Figure, Row, Timing, memory_ratio, total, typical


def libgit2(context: Context, project: Project) -> Iterator[Row]:
    program = "ThinLTO, libgit2"
    duel = Duel(context, project)
    record(context.work, project.name, duel.cold.relto[-1])
    unchanged = duel.unchanged(context.repeats)
    series = duel.series()
    yield from _series_and_cold(program, "real", series, duel.cold)
    yield _median("unchanged", f"{program}, nothing changed", unchanged)
    yield _memory(program, duel.cold, unchanged, series)


def libgit2_debug(context: Context, project: Project) -> Iterator[Row]:
    duel = Duel(context, project)
    yield from _series_and_cold("ThinLTO, libgit2 with -g", "real", duel.series(), duel.cold)


def highs(context: Context, project: Project) -> Iterator[Row]:
    duel = Duel(context, project)
    record(context.work, project.name, duel.cold.relto[-1])
    yield from _series_and_cold("ThinLTO, HiGHS (C++)", "synthetic", duel.series(), duel.cold)


def scale(context: Context, *projects: Project) -> Iterator[Row]:
    for project in projects:
        duel = Duel(context, project)
        unchanged = duel.unchanged(min(context.repeats, 3))
        modules = len(project.inputs)
        program = f"ThinLTO, {modules:,} tiny modules"
        yield _median(f"cold-{modules}", f"{program}, cold", duel.cold)
        yield _median(f"unchanged-{modules}", f"{program}, nothing changed", unchanged)
        yield _memory(program, duel.cold, unchanged)


def _series_and_cold(program: str, kind: str, series: Rounds, cold: Rounds) -> Iterator[Row]:
    label = f"{program}, {len(series.lld)} {kind} edits"
    yield Timing("edits", label, total(series.lld), total(series.relto))
    lld, relto = (sum(link.compiled for link in side) for side in (series.lld, series.relto))
    yield Figure(f"{label}, recompiled", relto, " modules", f"lld {lld}")
    yield _median("cold", f"{program}, cold", cold)


def _median(name: str, label: str, rounds: Rounds) -> Timing:
    return Timing(name, label, typical(rounds.lld), typical(rounds.relto))


def _memory(program: str, *all_rounds: Rounds) -> Figure:
    """The highest memory of relto's own process, against lld's."""
    lld = max(link.peak_bytes for rounds in all_rounds for link in rounds.lld)
    relto = max(link.report["peak_bytes"] for rounds in all_rounds for link in rounds.relto)
    return memory_ratio(f"{program}, relto's own peak memory", lld, relto)
