"""Runs an edit series with partitions, whose output cannot be compared with lld's byte for byte.

Instead, every link of lld's must export what relto's does at that step, and relto's last link
must equal one made with an empty cache.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bench.context import Context
from bench.linkers import Link, Lld, ReltoLink, require_same_bytes, require_same_exports
from bench.process import say
from bench.project import Linkable

# Turns on relto's partitions. It takes the count as a floor.
PARTITIONS = ("--lto-partitions=2",)


@dataclass
class Rival:
    """An lld that links at the given steps only."""

    linker: Lld
    steps: Sequence[int]
    links: list[Link] = field(default_factory=list)


@dataclass(frozen=True)
class Series:
    cold: ReltoLink
    edited: list[ReltoLink]
    unchanged: list[ReltoLink]


def evenly_spaced(last: int, samples: int) -> list[int]:
    """Steps from 0 to the last."""
    return sorted({round(last * each / max(samples - 1, 1)) for each in range(samples)})


def run_series(
    context: Context, project: Linkable, rivals: Sequence[Rival], unchanged: int = 0
) -> Series:
    relto = context.relto(PARTITIONS)
    links = []
    for step in range(context.series_length(project) + 1):
        what = f"edit {step}, {project.apply(step)}" if step else "cold"
        link = relto.link(project)
        links.append(link)
        jobs = f"{link.compiled} of {link.report['jobs']}"
        say(f"{project.name}, {what}: relto compiled {jobs} in {link.seconds:.2f} s")
        for rival in rivals:
            if step in rival.steps:
                rival.links.append(rival.linker.link(project))
                require_same_exports(rival.linker, relto)

    uncached = context.relto(PARTITIONS)
    uncached.link(project)
    require_same_bytes(relto, uncached)
    repeated = []
    for _ in range(unchanged):
        repeated.append(relto.link(project))
        require_same_bytes(relto, uncached)
    return Series(links[0], links[1:], repeated)


def regenerated(link: ReltoLink) -> float:
    """The percentage of the link's object code that was generated anew."""
    if not link.compiled:
        return 0
    modules = link.report["modules"]
    missed = sum(each["object_bytes"] for each in modules if not each["hit"])
    return 100 * missed / sum(each["object_bytes"] for each in modules)
