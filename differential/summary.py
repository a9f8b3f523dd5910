"""Adds up the series of a campaign, and says how much they tested."""

import resource
import textwrap
import time
from collections import Counter

from .config import Config
from .features import ALL, AXES
from .flavours import FLAVOURS
from .series import Tally


class Summary:
    def __init__(self) -> None:
        self.total, self.start = Tally(), time.monotonic()
        self.links, self.beyond = Counter[str](), Counter[str]()

    def add(self, config: Config, tally: Tally) -> None:
        self.total.counts += tally.counts
        self.total.routes += tally.routes
        self.total.beyond += tally.beyond
        self.total.left_out += tally.left_out
        self.links.update(dict.fromkeys(config.tags, tally.counts["compared"]))
        self.beyond.update(dict.fromkeys(config.tags, tally.counts["beyond lld"]))

    def text(self, seed: int, failures: int) -> str:
        counts = self.total.counts
        own, children = (
            usage.ru_utime + usage.ru_stime
            for usage in map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        )
        links = max(counts["compared"], 1)
        inexact = (
            f"{counts['inexact']} inexact links: {counts['other bytes']} with other bytes than "
            f"lld's, {counts['split']} with more jobs than ThinLTO modules"
        )
        lines = [
            f"seed {seed}: {counts['compared']} links compared ({counts['run']} by running the "
            f"program, {counts['debug']} with debug information), {failures} failures",
            f"{counts['jobs']} jobs, {counts['hits']} hits, {counts['import key']} hits after a "
            "change to the module or to one that it imports from",
            f"{counts['beyond lld']} links had hits that lld's own key could not have given",
            *[inexact] * bool(counts["inexact"]),
            f"not compared: {counts['passed to lld']} passed to lld, "
            f"{counts['rejected by lld']} rejected by lld, {counts['not compiled']} not compiled",
            *(f"  {n} {why[:200]}" for why, n in self.total.left_out.most_common(12)),
            f"{time.monotonic() - self.start:.0f} s, {(own + children) / links:.2f} s of CPU a "
            f"link, of which {own / links:.3f} s in the tester",
            *self.route_table(),
            "links by feature (beyond lld's key/all):",
            *self.feature_table(),
        ]
        return "\n".join(lines)

    def route_table(self) -> list[str]:
        counts = self.total.routes
        routes = sorted({route for _, route in counts})
        # Flavours and releases come first, and then the kinds of step.
        groups = sorted({g for g, _ in counts}, key=lambda g: (g not in FLAVOURS, g not in ALL, g))
        rows: list[tuple[object, ...]] = [("links by route:", *routes, "beyond")]
        rows += [(f"  {g}", *(counts[g, r] for r in routes), self.total.beyond[g]) for g in groups]
        return [f"{name:<24}" + "".join(f"{cell:>8}" for cell in cells) for name, *cells in rows]

    def feature_table(self) -> list[str]:
        lines = []
        for _, axis in AXES:
            names = (feature.name for feature in axis if self.links[feature.name])
            lines += textwrap.wrap(
                " ".join(f"{name}={self.beyond[name]}/{self.links[name]}" for name in names),
                100,
                initial_indent="  ",
                subsequent_indent="    ",
                break_on_hyphens=False,
            )
        return lines
