"""ThinLTO links against lld with its cache: cold, with nothing changed, and after edits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import quality, scores
from bench.context import Context
from bench.driver import Driver
from bench.duel import Duel
from bench.edit_loop import EDITS_PER_FILE, EditLoop
from bench.project import Project
from bench.projects import highs, libgit2, openssl
from bench.rounds import Rounds
from bench.rows import Figure, Row, number
from bench.sides import ALL, BOTH_MODES, EXACT, EXACT_ONLY, LLD, WITH_IMPORT_LIMIT, Side
from bench.small_edits import SmallEdits

UNDONE_EDITS = 6
LABELS = {
    "cold": "cold",
    "unchanged": "nothing changed",
    "no-importers": "an edit that has no importers",
    "no-importers-undone": "that edit undone",
    "added": "a source file added",
}


@dataclass(frozen=True)
class Contest:
    """Who links a program, and what its rows are called. Its public methods are suites."""

    program: str
    sides: Sequence[Side] = EXACT_ONLY
    driver: Driver | None = None
    kind: str = "real"

    def cold_and_series(self, context: Context, project: Project) -> Iterator[Row]:
        duel = Duel(context, project, self.sides, self.driver)
        cold = duel.cold()
        yield from self._series(duel, duel.series())
        yield from _medians(self.program, {"cold": cold})

    def every_link(self, context: Context, small: SmallEdits) -> Iterator[Row]:
        duel = Duel(context, small.project, self.sides, self.driver)
        links = {"cold": duel.cold(), "unchanged": duel.unchanged()}
        series = duel.series()
        yield from self._series(duel, series)
        duel.retire(WITH_IMPORT_LIMIT)
        undone = duel.undo_series(UNDONE_EDITS)
        links |= _small_edits(duel, small)
        label = f"{self.program}, the last {len(undone)} edits undone"
        yield from scores.summed("undone", label, undone)
        yield from _medians(self.program, links)
        yield from scores.memory(self.program, [*links.values(), *series, *undone])

    def edit_loop(self, context: Context, loop: EditLoop) -> Iterator[Row]:
        duel = Duel(context, loop.project, self.sides, self.driver)
        duel.fill_caches()
        series = duel.series()
        yield from self._series(duel, series)
        for index, file in enumerate(map(Path, loop.sources)):
            steps = series[index * EDITS_PER_FILE :][:EDITS_PER_FILE]
            label = f"{self.program}, {len(steps)} {self.kind} edits of {file.name}"
            yield from scores.summed(f"edits-{file.stem}", label, steps)

    def _series(self, duel: Duel, series: Sequence[Rounds]) -> Iterator[Row]:
        """Reads the outputs, so it comes straight after the series."""
        edits = f"{len(series)} {self.kind} edits"
        yield from scores.series(f"{self.program}, {edits}", series)
        label = f"{self.program}, after {edits}"
        yield from quality.code_size(label, duel.linkers)
        # The other drivers do too little to stand for their libraries.
        if duel.rig and self.driver == libgit2.DRIVER:
            yield from quality.instructions(label, duel.linkers, duel.rig)


LIBGIT2 = Contest("ThinLTO, libgit2", ALL, libgit2.DRIVER)
LIBGIT2_19 = Contest("ThinLTO, libgit2 on lld 19")
LIBGIT2_DEBUG = Contest("ThinLTO, libgit2 with -g", BOTH_MODES, libgit2.DRIVER)
LIBGIT2_SPLIT_DWARF = Contest("ThinLTO, libgit2 with -g -gsplit-dwarf", BOTH_MODES, libgit2.DRIVER)
LIBGIT2_PROFILE = Contest("ThinLTO, libgit2 with a profile", BOTH_MODES, libgit2.DRIVER)
LIBGIT2_LOOP = Contest("ThinLTO, libgit2 with -g", BOTH_MODES, libgit2.DRIVER, "synthetic")
OPENSSL = Contest("ThinLTO, OpenSSL", BOTH_MODES, openssl.DRIVER)
HIGHS = Contest("ThinLTO, HiGHS (C++)", kind="synthetic")
HIGHS_DEBUG = Contest("ThinLTO, HiGHS (C++) with -g", BOTH_MODES, highs.DRIVER, "synthetic")


def scale(context: Context, *sizes: SmallEdits) -> Iterator[Row]:
    measured = []
    for small in sizes:
        modules = len(small.project.inputs)
        program = f"ThinLTO, {modules:,} tiny modules"
        duel = Duel(context, small.project)
        links = {"cold": duel.cold(), "unchanged": duel.unchanged(), **_small_edits(duel, small)}
        yield from _medians(program, links, f"-{modules}")
        yield from scores.memory(program, list(links.values()))
        measured.append(links)
    for name in ("cold", "unchanged", "no-importers"):
        if measured[0][name].links.keys() == {LLD, EXACT}:
            yield _growth(name, measured[0][name], measured[-1][name])


def _small_edits(duel: Duel, small: SmallEdits) -> dict[str, Rounds]:
    edited = duel.replace("no importers", small.edited)
    earlier = small.edited[: edited.runs][:-1]
    undone = duel.replace("undone", [*reversed(earlier), small.project.original(small.edited[0])])
    return {"no-importers": edited, "no-importers-undone": undone, "added": duel.add(small.added)}


def _medians(program: str, links: dict[str, Rounds], suffix: str = "") -> Iterator[Row]:
    for name, rounds in links.items():
        yield from scores.summed(name + suffix, f"{program}, {LABELS[name]}", [rounds])


def _growth(name: str, small: Rounds, large: Rounds) -> Figure:
    relto, lld = (large.cost(side).seconds / small.cost(side).seconds for side in (EXACT, LLD))
    return Figure(f"Ten times the modules, {LABELS[name]}, time", relto, "x", f"lld {number(lld)}x")
