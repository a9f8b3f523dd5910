"""Turns a duel's links into rows: one for each side, against default lld."""

from collections.abc import Iterator, Sequence

from bench.rounds import Rounds
from bench.rows import Cost, Figure, Row, Timing, memory_ratio
from bench.sides import ALL, EXACT, LLD, Side


def label_of(side: Side, label: str) -> str:
    return f"{label}, {side.remark}" if side.remark else label


def summed(name: str, label: str, steps: Sequence[Rounds]) -> Iterator[Row]:
    """Adds up the median of each step."""
    for side in _sides(steps):
        if LLD not in steps[0].links:
            cost = _cost(side, steps)
            yield Figure(label_of(side, label), cost.seconds, " s", str(cost))
        elif side.is_relto:
            yield _timing(side, name, label_of(side, label), steps)
        elif side != LLD:
            lld, cost = _cost(LLD, steps), _cost(side, steps)
            speed = lld.seconds / cost.seconds
            yield Figure(label_of(side, label), speed, "x as fast", f"{cost}; default lld {lld}")


def series(label: str, steps: Sequence[Rounds]) -> Iterator[Row]:
    yield from summed("edits", label, steps)
    has_lld = LLD in steps[0].links
    for side in _sides(steps):
        own_label = label_of(side, label)
        if has_lld and side.is_relto and side.reference == LLD:
            worst = max(steps, key=lambda step: step.ratio(side))
            yield _timing(side, "worst", f"{own_label}, the worst ({worst.what})", [worst])
        if side != LLD:
            detail = f"lld {_compiled(LLD, steps)}" if has_lld else ""
            yield Figure(f"{own_label}, recompiled", _compiled(side, steps), " modules", detail)


def memory(program: str, all_rounds: Sequence[Rounds]) -> Iterator[Figure]:
    """The highest memory of relto's own process, against lld's."""
    linked = [rounds for rounds in all_rounds if LLD in rounds.links]
    for side in _sides(linked):
        if side.is_relto and side.reference == LLD:
            lld = max(link.peak_bytes for each in linked for link in each.links[LLD])
            own = max(link.report["peak_bytes"] for each in linked for link in each.reported(side))
            yield memory_ratio(f"{label_of(side, program)}, relto's own peak memory", lld, own)


def _sides(steps: Sequence[Rounds]) -> list[Side]:
    return [side for side in ALL if steps and all(side in step.links for step in steps)]


def _timing(side: Side, name: str, label: str, steps: Sequence[Rounds]) -> Timing:
    own_name = name if side == EXACT else f"{name}-{side.name}"
    return Timing(own_name, label, _cost(LLD, steps), _cost(side, steps))


def _cost(side: Side, steps: Sequence[Rounds]) -> Cost:
    return sum((step.cost(side) for step in steps), Cost(0, 0))


def _compiled(side: Side, steps: Sequence[Rounds]) -> int:
    return sum(step.links[side][0].compiled for step in steps)
