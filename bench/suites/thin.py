"""ThinLTO links against lld with its cache: cold, with nothing changed, and after edits."""

from collections.abc import Iterator, Sequence

from bench.context import Context
from bench.duel import Duel, Rounds
from bench.project import Project
from bench.rows import Cost, Figure, Row, Timing, memory_ratio, number, typical
from bench.small_edits import SmallEdits

UNDONE_EDITS = 6


def libgit2(context: Context, small: SmallEdits) -> Iterator[Row]:
    yield from _real_program(context, "ThinLTO, libgit2", small)


def openssl(context: Context, small: SmallEdits) -> Iterator[Row]:
    yield from _real_program(context, "ThinLTO, OpenSSL", small)


def libgit2_19(context: Context, project: Project) -> Iterator[Row]:
    yield from _series_and_cold(context, "ThinLTO, libgit2 on lld 19", "real", project)


def libgit2_debug(context: Context, project: Project) -> Iterator[Row]:
    yield from _series_and_cold(context, "ThinLTO, libgit2 with -g", "real", project)


def highs(context: Context, project: Project) -> Iterator[Row]:
    yield from _series_and_cold(context, "ThinLTO, HiGHS (C++)", "synthetic", project)


def scale(context: Context, *sizes: SmallEdits) -> Iterator[Row]:
    measured = []
    for small in sizes:
        modules = len(small.project.inputs)
        program = f"ThinLTO, {modules:,} tiny modules"
        duel = Duel(context, small.project)
        links = {"cold": duel.cold, "unchanged": duel.unchanged(), **_small_edits(duel, small)}
        yield from _medians(program, links, f"-{modules}")
        yield _memory(program, list(links.values()))
        measured.append(links)
    for name in ("cold", "unchanged", "no-importers"):
        yield _growth(name, measured[0][name], measured[-1][name])


LABELS = {
    "cold": "cold",
    "unchanged": "nothing changed",
    "no-importers": "an edit that has no importers",
    "no-importers-undone": "that edit undone",
    "added": "a source file added",
}


def _real_program(context: Context, program: str, small: SmallEdits) -> Iterator[Row]:
    duel = Duel(context, small.project)
    links = {"cold": duel.cold, "unchanged": duel.unchanged()}
    series = duel.series()
    undone = duel.undo_series(UNDONE_EDITS)
    links |= _small_edits(duel, small)
    yield from _series(f"{program}, {len(series)} real edits", series)
    yield _sum("undone", f"{program}, the last {len(undone)} edits undone", undone)
    yield from _medians(program, links)
    yield _memory(program, [*links.values(), *series, *undone])


def _series_and_cold(context: Context, program: str, kind: str, project: Project) -> Iterator[Row]:
    duel = Duel(context, project)
    series = duel.series()
    yield from _series(f"{program}, {len(series)} {kind} edits", series)
    yield from _medians(program, {"cold": duel.cold})


def _small_edits(duel: Duel, small: SmallEdits) -> dict[str, Rounds]:
    edited = duel.replace("no importers", small.edited)
    *earlier, last = small.edited[: len(edited.lld)]
    undone = duel.replace("undone", [*reversed(earlier), small.project.original(last)])
    return {"no-importers": edited, "no-importers-undone": undone, "added": duel.add(small.added)}


def _series(label: str, series: Sequence[Rounds]) -> Iterator[Row]:
    yield _sum("edits", label, series)
    worst = max(series, key=lambda edit: edit.ratio)
    yield _sum("worst", f"{label}, the worst ({worst.what})", [worst])
    lld = sum(edit.lld[0].compiled for edit in series)
    relto = sum(edit.relto[0].compiled for edit in series)
    yield Figure(f"{label}, recompiled", relto, " modules", f"lld {lld}")


def _medians(program: str, links: dict[str, Rounds], suffix: str = "") -> Iterator[Timing]:
    for name, rounds in links.items():
        yield _sum(name + suffix, f"{program}, {LABELS[name]}", [rounds])


def _sum(name: str, label: str, steps: Sequence[Rounds]) -> Timing:
    """Adds up the median of each step."""
    lld = sum((typical(step.lld) for step in steps), Cost(0, 0))
    relto = sum((typical(step.relto) for step in steps), Cost(0, 0))
    return Timing(name, label, lld, relto)


def _growth(name: str, small: Rounds, large: Rounds) -> Figure:
    relto = typical(large.relto).seconds / typical(small.relto).seconds
    lld = typical(large.lld).seconds / typical(small.lld).seconds
    return Figure(f"Ten times the modules, {LABELS[name]}, time", relto, "x", f"lld {number(lld)}x")


def _memory(program: str, all_rounds: Sequence[Rounds]) -> Figure:
    """The highest memory of relto's own process, against lld's."""
    lld = max(link.peak_bytes for rounds in all_rounds for link in rounds.lld)
    relto = max(link.report["peak_bytes"] for rounds in all_rounds for link in rounds.relto)
    return memory_ratio(f"{program}, relto's own peak memory", lld, relto)
