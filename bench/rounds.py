"""The links that several sides made of the same work, or of the same kind of work."""

from dataclasses import dataclass, field

from bench.linkers import Link, ReltoLink
from bench.rows import Cost, total, typical
from bench.sides import LLD, Side


@dataclass
class Rounds:
    what: str
    links: dict[Side, list[Link]] = field(default_factory=dict)

    def add(self, side: Side, link: Link) -> None:
        self.links.setdefault(side, []).append(link)

    def reported(self, side: Side) -> list[ReltoLink]:
        return [link for link in self.links[side] if isinstance(link, ReltoLink)]

    def cost(self, side: Side) -> Cost:
        return typical(self.links[side])

    def ratio(self, side: Side) -> float:
        """The side's time over default lld's."""
        return self.cost(side).seconds / self.cost(LLD).seconds

    @property
    def runs(self) -> int:
        return max(map(len, self.links.values()), default=0)

    @property
    def seconds_per_side(self) -> float:
        return sum(total(links).seconds for links in self.links.values()) / (len(self.links) or 1)

    def __str__(self) -> str:
        sides = sorted(self.links, key=lambda side: (side.flags, side.is_relto, side.name))
        return "\n".join([f"{self.what}, {self.runs} runs", *map(self._line, sides)])

    def _line(self, side: Side) -> str:
        """The median, with the details of the middle link."""
        middle = sorted(self.links[side], key=lambda link: link.seconds)[len(self.links[side]) // 2]
        line = f"  {side.name:<11} compiled {middle.compiled} in {self.cost(side).seconds:.3f} s"
        if side != LLD and LLD in self.links:
            line += f", ratio {self.ratio(side):.2f}"
        if isinstance(middle, ReltoLink):
            routes = "/".join(sorted({link.route for link in self.reported(side)}))
            phases = (f"{name}={took:.3f}" for name, took in middle.report["phases"].items())
            line += f" [{routes}] {' '.join(phases)}"
        return line
