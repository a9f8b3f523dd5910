"""A measured figure with its goal, and the usual ways to derive one from links."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

from bench.process import Usage

Relation = Literal["at least", "at most", "over", "under"]
Goal = tuple[Relation, float]

_HOLDS = {
    "at least": operator.ge,
    "at most": operator.le,
    "over": operator.gt,
    "under": operator.lt,
}


@dataclass(frozen=True)
class Row:
    label: str
    value: float
    unit: str
    goal: Goal | None = None
    detail: str = ""
    seconds: tuple[float, float] | None = None  # lld's and relto's, in a row that compares them.

    @property
    def met(self) -> bool:
        return self.goal is None or bool(_HOLDS[self.goal[0]](self.value, self.goal[1]))


@dataclass(frozen=True)
class Cost:
    """The wall time and CPU time of one link or many."""

    seconds: float
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{number(self.seconds)} s ({number(self.cpu_seconds)} s CPU)"

    def times(self, factor: float) -> "Cost":
        return Cost(self.seconds * factor, self.cpu_seconds * factor)


def total(links: Sequence[Usage]) -> Cost:
    return Cost(sum(each.seconds for each in links), sum(each.cpu_seconds for each in links))


def typical(links: Sequence[Usage]) -> Cost:
    return Cost(median(each.seconds for each in links), median(each.cpu_seconds for each in links))


def number(value: float) -> str:
    """Three significant digits, or all of the integer part."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def megabytes(size: float) -> str:
    return f"{number(size / 1e6)} MB"


def speedup(label: str, lld: Cost, relto: Cost, goal: Goal | None) -> Row:
    return _against_lld(label, lld.seconds / relto.seconds, "x as fast", goal, lld, relto)


def time_ratio(label: str, lld: Cost, relto: Cost, goal: Goal | None) -> Row:
    return _against_lld(label, relto.seconds / lld.seconds, " of lld's time", goal, lld, relto)


def memory_ratio(label: str, lld: int, relto: int) -> Row:
    detail = f"lld {megabytes(lld)}, relto {megabytes(relto)}"
    return Row(label, relto / lld, " of lld's", ("under", 1), detail)


def growth(label: str, small: float, large: float, unit: str) -> Row:
    """The cost at ten times the size. The goal is linear growth, with a fifth more for noise."""
    detail = f"{number(small)} {unit}, then {number(large)} {unit}"
    return Row(label, large / small, "x", ("at most", 12), detail)


def _against_lld(
    label: str, value: float, unit: str, goal: Goal | None, lld: Cost, relto: Cost
) -> Row:
    return Row(label, value, unit, goal, f"lld {lld}, relto {relto}", (lld.seconds, relto.seconds))
