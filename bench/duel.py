"""Links with lld and relto in turn, and requires equal bytes every time."""

from dataclasses import dataclass, field

from bench.context import Context
from bench.linkers import Link, Lld, Relto, ReltoLink, require_same_bytes
from bench.process import say
from bench.project import Linkable


@dataclass
class Rounds:
    """The links of each side, in order."""

    lld: list[Link] = field(default_factory=list)
    relto: list[ReltoLink] = field(default_factory=list)


class Duel:
    """The two linkers with their caches, on one project."""

    def __init__(self, context: Context, project: Linkable) -> None:
        """Does the cold links, which fill the caches for all that follows."""
        self._context = context
        self._project = project
        self.cold = Rounds()
        for _ in range(context.cold_repeats):
            self.lld: Lld = context.lld()
            self.relto: Relto = context.relto()
            self._round(self.cold)
            self._log("cold", self.cold)

    def unchanged(self, repeats: int) -> Rounds:
        rounds = Rounds()
        for _ in range(repeats):
            self._round(rounds)
        return rounds

    def series(self) -> Rounds:
        rounds = Rounds()
        for step in range(1, self._context.series_length(self._project) + 1):
            changed = self._project.apply(step)
            self._round(rounds)
            self._log(f"edit {step}, {changed}", rounds)
        return rounds

    def _round(self, rounds: Rounds) -> None:
        # The sides take turns to go first, so that neither always finds the inputs just read.
        lld_first = len(rounds.lld) % 2 == 0
        if lld_first:
            rounds.lld.append(self.lld.link(self._project))
        rounds.relto.append(self.relto.link(self._project))
        if not lld_first:
            rounds.lld.append(self.lld.link(self._project))
        require_same_bytes(self.lld, self.relto)

    def _log(self, what: str, rounds: Rounds) -> None:
        lld, relto = rounds.lld[-1], rounds.relto[-1]
        say(
            f"{self._project.name}, {what}: lld compiled {lld.compiled} in {lld.seconds:.2f} s, "
            f"relto {relto.compiled} in {relto.seconds:.2f} s"
        )
