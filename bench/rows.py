"""The two kinds of measured row, and the usual ways to derive one from links."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from bench.process import Usage


@dataclass(frozen=True)
class Cost:
    """The wall time and CPU time of one link or many."""

    seconds: float
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{number(self.seconds)} s ({number(self.cpu_seconds)} s CPU)"

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, self.cpu_seconds + other.cpu_seconds)

    def times(self, factor: float) -> "Cost":
        return Cost(self.seconds * factor, self.cpu_seconds * factor)


@dataclass(frozen=True)
class Timing:
    """What the same work cost lld and relto."""

    name: str  # Unique in its suite, and the same whatever the run's options.
    label: str
    lld: Cost
    relto: Cost

    @property
    def ratio(self) -> str:
        """relto against lld, by wall time, in the words that put the factor above 1."""
        lld, relto = self.lld.seconds, self.relto.seconds
        factor = max(lld, relto) / min(lld, relto)
        digits = 2 if factor < 10 else 0
        return f"{factor:.{digits}f}x {'as fast' if relto < lld else 'as long'}"


@dataclass(frozen=True)
class Figure:
    """Any other measurement."""

    label: str
    value: float
    unit: str
    detail: str = ""


Row = Timing | Figure


def total(links: Sequence[Usage]) -> Cost:
    return Cost(sum(each.seconds for each in links), sum(each.cpu_seconds for each in links))


def typical(links: Sequence[Usage]) -> Cost:
    return Cost(median(each.seconds for each in links), median(each.cpu_seconds for each in links))


def number(value: float) -> str:
    """Three significant digits, or all of the integer part."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def memory_ratio(label: str, lld: int, relto: int) -> Figure:
    detail = f"lld {number(lld / 1e6)} MB, relto {number(relto / 1e6)} MB"
    return Figure(label, relto / lld, " of lld's", detail)
