"""Links with lld and relto in turn, and requires equal bytes every time."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from bench.context import Context
from bench.files import mirror
from bench.linkers import Link, Lld, Relto, ReltoLink, require_same_bytes
from bench.process import say
from bench.project import Project
from bench.rows import total, typical

# Repeats of one kind of link end when both sides together have taken this long.
REPEAT_SECONDS = 15
# An edit of a series is linked again, within these limits, unless relto is clearly ahead.
CLEARLY_AHEAD, EDIT_RUNS, EDIT_SECONDS = 0.85, 5, 4


@dataclass
class Rounds:
    """The links of each side, in order, that did the same work or the same kind of work."""

    what: str
    lld: list[Link] = field(default_factory=list)
    relto: list[ReltoLink] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return total([*self.lld, *self.relto]).seconds

    @property
    def ratio(self) -> float:
        return typical(self.relto).seconds / typical(self.lld).seconds

    def __str__(self) -> str:
        """The medians, with the details of relto's middle link."""
        middle = sorted(self.relto, key=lambda link: link.seconds)[len(self.relto) // 2]
        routes = "/".join(sorted({link.route for link in self.relto}))
        phases = " ".join(f"{name}={took:.3f}" for name, took in middle.report["phases"].items())
        return (
            f"{self.what}: lld compiled {self.lld[-1].compiled} "
            f"in {typical(self.lld).seconds:.3f} s, "
            f"relto {middle.compiled} in {typical(self.relto).seconds:.3f} s, "
            f"ratio {self.ratio:.2f} of {len(self.lld)} runs [{routes}] {phases}"
        )


class Duel:
    """The two linkers with their caches, on one project."""

    def __init__(self, context: Context, project: Project) -> None:
        """Does the cold links, which fill the caches for all that follows."""
        self._context = context
        self._project = project
        self._turn = 0
        self.cold = Rounds("cold")
        while len(self.cold.lld) < context.cold_repeats or self._may_repeat(self.cold):
            self.lld: Lld = context.lld()
            self.relto: Relto = context.relto()
            self._round(self.cold)
        self._log(self.cold)

    def unchanged(self) -> Rounds:
        rounds = Rounds("nothing changed")
        while self._may_repeat(rounds):
            self._round(rounds)
        return self._log(rounds)

    def series(self) -> list[Rounds]:
        return [self._edit(step) for step in range(1, self._steps + 1)]

    def undo_series(self, edits: int) -> list[Rounds]:
        """Takes back the last edits of the series, one at a time."""
        undone = []
        for step in islice(range(self._steps, 0, -1), edits):
            rounds = Rounds(f"undo {step}, {self._project.undo(step)}")
            self._round(rounds)
            undone.append(self._log(rounds))
        return undone

    def replace(self, what: str, versions: Iterable[Path]) -> Rounds:
        """Links with each of these versions of one object."""
        rounds = Rounds(what)
        for compiled in versions:
            if not self._may_repeat(rounds):
                break
            rounds.what = f"{what}, {self._project.install(compiled)}"
            self._round(rounds)
        return self._log(rounds)

    def add(self, objects: Iterable[Path]) -> Rounds:
        """Links with one more of these objects each time."""
        rounds = Rounds("a file added")
        for compiled in objects:
            if not self._may_repeat(rounds):
                break
            self._project = self._project.with_object(compiled)
            self._round(rounds)
        return self._log(rounds)

    @property
    def _steps(self) -> int:
        return self._context.series_length(self._project)

    def _edit(self, step: int) -> Rounds:
        """Each run finds the caches as the first did."""
        caches = {side.cache: side.folder / "cache-before" for side in (self.lld, self.relto)}
        for cache, saved in caches.items():
            mirror(cache, saved)
        rounds = Rounds(f"edit {step}, {self._project.apply(step)}")
        self._round(rounds)
        runs = min(EDIT_RUNS, self._context.repeats)
        is_close = rounds.ratio > CLEARLY_AHEAD
        while is_close and len(rounds.lld) < runs and rounds.seconds < EDIT_SECONDS:
            for cache, saved in caches.items():
                mirror(saved, cache)
            self._project.apply(step)
            self._round(rounds)
        return self._log(rounds)

    def _may_repeat(self, rounds: Rounds) -> bool:
        return len(rounds.lld) < self._context.repeats and rounds.seconds < REPEAT_SECONDS

    def _round(self, rounds: Rounds) -> None:
        # The sides take turns to go first, so that neither always finds the inputs just read.
        self._turn += 1
        lld_first = self._turn % 2 == 1
        if lld_first:
            rounds.lld.append(self.lld.link(self._project))
        rounds.relto.append(self.relto.link(self._project))
        if not lld_first:
            rounds.lld.append(self.lld.link(self._project))
        require_same_bytes(self.lld, self.relto)

    def _log(self, rounds: Rounds) -> Rounds:
        say(f"{self._project.name}, {rounds}")
        return rounds
