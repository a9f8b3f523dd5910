"""Links one project with each side in turn, and has every output checked."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path

from bench import referee
from bench.cold_caches import ColdCache
from bench.context import Context
from bench.driver import Driver, Rig
from bench.linkers import Linker
from bench.process import say
from bench.project import Project
from bench.rounds import Rounds
from bench.sides import EXACT_ONLY, LLD, Side

# Repeats of one kind of link end when the sides have taken this long on average.
REPEAT_SECONDS = 7.5
# An edit of a series is linked again, within these limits, unless relto is clearly ahead.
CLEARLY_AHEAD, EDIT_RUNS, EDIT_SECONDS = 0.85, 5, 2


class Duel:
    """The sides with their caches, on one project. An inexact side needs a driver."""

    def __init__(
        self,
        context: Context,
        project: Project,
        sides: Sequence[Side] = EXACT_ONLY,
        driver: Driver | None = None,
    ) -> None:
        self._context = context
        self._project = project
        self._turn = 0
        self.linkers = self._new_linkers(context.chosen(sides))
        self.rig = driver and Rig(driver, project.folder / "src", context.scratch / "rig")

    def cold(self) -> Rounds:
        """Does the cold links, which fill the caches for all that follows."""
        rounds = Rounds("cold")
        if self._context.reuse_cold:
            self.fill_caches()
            return rounds
        self._round(rounds)
        for side, linker in self.linkers.items():
            ColdCache(self._context, self._project, side).save(linker)
        while rounds.runs < self._context.cold_repeats or self._may_repeat(rounds):
            self.linkers = self._new_linkers(self.linkers)
            self._round(rounds)
        return self._finish(rounds)

    def fill_caches(self) -> None:
        """Stands in for `cold` where its time is not wanted."""
        for side, linker in self.linkers.items():
            saved = ColdCache(self._context, self._project, side)
            if saved.is_current:
                saved.restore(linker)
            else:
                say(f"{self._project.name}, filling the cache of {side.name}")
                linker.link(self._project)
                saved.save(linker)

    def retire(self, sides: Collection[Side]) -> None:
        self.linkers = {side: each for side, each in self.linkers.items() if side not in sides}

    def unchanged(self) -> Rounds:
        rounds = Rounds("nothing changed")
        while self._may_repeat(rounds):
            self._round(rounds)
        return self._finish(rounds)

    def series(self) -> list[Rounds]:
        return [self._edit(step) for step in range(1, self._steps + 1)]

    def undo_series(self, edits: int) -> list[Rounds]:
        """Takes back the last edits of the series, one at a time."""
        undone = []
        for step in islice(range(self._steps, 0, -1), edits):
            rounds = Rounds(f"undo {step}, {self._project.undo(step)}")
            self._round(rounds)
            undone.append(self._finish(rounds))
        return undone

    def replace(self, what: str, versions: Iterable[Path]) -> Rounds:
        """Links with each of these versions of one object."""
        rounds = Rounds(what)
        for compiled in versions:
            if not self._may_repeat(rounds):
                break
            rounds.what = f"{what}, {self._project.install(compiled)}"
            self._round(rounds)
        return self._finish(rounds)

    def add(self, objects: Iterable[Path]) -> Rounds:
        """Links with one more of these objects each time."""
        rounds = Rounds("a file added")
        for compiled in objects:
            if not self._may_repeat(rounds):
                break
            self._project = self._project.with_object(compiled)
            self._round(rounds)
        return self._finish(rounds)

    @property
    def _steps(self) -> int:
        return self._context.series_length(self._project)

    def _new_linkers(self, sides: Iterable[Side]) -> dict[Side, Linker]:
        return {side: self._context.linker(side) for side in sides}

    def _edit(self, step: int) -> Rounds:
        """Each run finds the caches as the first did."""
        for linker in self.linkers.values():
            linker.save(linker.folder / "before")
        rounds = Rounds(f"edit {step}, {self._project.apply(step)}")
        self._round(rounds)
        runs = min(EDIT_RUNS, self._context.repeats)
        is_close = _is_close(rounds)
        while is_close and rounds.runs < runs and rounds.seconds_per_side < EDIT_SECONDS:
            for linker in self.linkers.values():
                linker.restore(linker.folder / "before")
            self._project.apply(step)
            self._round(rounds)
        return self._finish(rounds)

    def _may_repeat(self, rounds: Rounds) -> bool:
        return rounds.runs < self._context.repeats and rounds.seconds_per_side < REPEAT_SECONDS

    def _round(self, rounds: Rounds) -> None:
        # The sides take turns to go first, so that none always finds the inputs just read.
        sides = list(self.linkers)
        first = self._turn % (len(sides) or 1)
        self._turn += 1
        for side in sides[first:] + sides[:first]:
            rounds.add(side, self.linkers[side].link(self._project))
        referee.check_bytes(self.linkers)

    def _finish(self, rounds: Rounds) -> Rounds:
        say(f"{self._project.name}, {rounds}")
        if self.rig:
            referee.check_behaviour(self.linkers, self.rig)
        return rounds


def _is_close(rounds: Rounds) -> bool:
    reltos = (side for side in rounds.links if side.is_relto and side.reference == LLD)
    return LLD in rounds.links and any(rounds.ratio(side) > CLEARLY_AHEAD for side in reltos)
