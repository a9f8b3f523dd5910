"""ThinLTO links against lld with its cache: cold, with nothing changed, and after edits."""

from collections.abc import Iterator

from bench.context import Context
from bench.duel import Duel, Rounds
from bench.project import Project
from bench.recordings import record
from bench.rows import Goal, Row, growth, memory_ratio, speedup, time_ratio, total, typical

COLD: Goal = ("at most", 1.05)


def libgit2(context: Context, project: Project) -> Iterator[Row]:
    duel = Duel(context, project)
    record(context.work, project.name, duel.cold.relto)
    unchanged = duel.unchanged(context.repeats)
    series = duel.series()
    yield from _series_rows("libgit2", series, ("at least", 3), ("at most", 100))
    yield _time_row("libgit2, cold", duel.cold, COLD)
    yield _time_row("libgit2, nothing changed", unchanged, ("at most", 2))
    lld, relto = _peaks(duel.cold, unchanged, series)
    yield memory_ratio("libgit2, relto's own peak memory", lld, relto)


def libgit2_debug(context: Context, project: Project) -> Iterator[Row]:
    yield from _cold_and_series("libgit2 with -g", Duel(context, project))


def highs(context: Context, project: Project) -> Iterator[Row]:
    duel = Duel(context, project)
    record(context.work, project.name, duel.cold.relto)
    yield from _cold_and_series("HiGHS (synthetic edits)", duel)


def scale(context: Context, small: Project, large: Project) -> Iterator[Row]:
    cold, warm, memory = [], [], []
    for project in (small, large):
        duel = Duel(context, project)
        unchanged = duel.unchanged(min(context.repeats, 3))
        lld, relto = _peaks(duel.cold, unchanged)
        size = f"{len(project.inputs):,} generated modules"
        yield _time_row(f"{size}, cold", duel.cold, None)
        yield _time_row(f"{size}, nothing changed", unchanged, None)
        yield memory_ratio(f"{size}, relto's own peak memory", lld, relto)
        cold.append(typical(duel.cold.relto).seconds)
        warm.append(typical(unchanged.relto).seconds)
        memory.append(relto / 1e6)
    yield growth("Ten times the modules, cold time", cold[0], cold[1], "s")
    yield growth("Ten times the modules, time with nothing changed", warm[0], warm[1], "s")
    yield growth("Ten times the modules, relto's own peak memory", memory[0], memory[1], "MB")


def _cold_and_series(name: str, duel: Duel) -> Iterator[Row]:
    yield from _series_rows(name, duel.series(), ("at least", 1.5), None)
    yield _time_row(f"{name}, cold", duel.cold, COLD)


def _series_rows(name: str, series: Rounds, speed: Goal, modules: Goal | None) -> Iterator[Row]:
    label = f"{name}, {len(series.lld)} edits"
    yield speedup(label, total(series.lld), total(series.relto), speed)
    lld, relto = (sum(link.compiled for link in side) for side in (series.lld, series.relto))
    yield Row(f"{label}, recompiled", relto, " modules", modules, f"lld {lld}")


def _time_row(label: str, rounds: Rounds, goal: Goal | None) -> Row:
    return time_ratio(label, typical(rounds.lld), typical(rounds.relto), goal)


def _peaks(*all_rounds: Rounds) -> tuple[int, int]:
    """The highest memory of lld, and of relto's own process."""
    return (
        max(link.peak_bytes for rounds in all_rounds for link in rounds.lld),
        max(link.report["peak_bytes"] for rounds in all_rounds for link in rounds.relto),
    )
