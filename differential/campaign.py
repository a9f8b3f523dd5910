"""Hands out numbered series to the jobs, and adds up what they find."""

import argparse
import resource
import sys
import textwrap
import threading
import time
from collections import Counter
from itertools import count
from random import Random

from .config import draw
from .edits import Editor
from .features import ALL, AXES
from .flavours import FLAVOURS
from .generate import Generator
from .save import save
from .series import Case, Failure, Tally, play
from .shrink import Shrinker
from .steps import Stepper
from .workspace import Workspace

PROGRESS_SECONDS = 60
# After this many series in a row without one comparison, the rest would fare no better.
MOST_FRUITLESS = 25


class Campaign:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.numbers = count(1) if options.series is None else iter([options.series])
        self.lock, self.stop = threading.Lock(), threading.Event()
        self.interrupted = threading.Event()
        self.tallies: list[Tally] = []
        self.total, self.by_feature = Tally(), Counter[str]()
        self.failures = self.fruitless = 0
        self.start = self.last_progress = time.monotonic()

    def case(self, number: int) -> Case:
        random = Random(f"{self.options.seed}/{number}")
        config = draw(random, self.options.only, self.options.without)
        # Without the import key, new programs teach more than further edits.
        is_brief = config.tags & {"partitions", "full", "cfi", "split-dwarf", "cs-profile"}
        brief = 8 if "replay" in config else 4
        length = min(self.options.steps, brief) if is_brief else self.options.steps
        return Case(config, Stepper(Editor(Generator(random, config))).series(length))

    @property
    def gave_up(self) -> bool:
        return self.fruitless >= MOST_FRUITLESS

    def compared(self) -> int:
        with self.lock:
            return sum(tally.counts["compared"] for tally in (self.total, *self.tallies))

    def may_link(self) -> bool:
        if self.stop.is_set():
            return False
        if self.options.links is not None:
            return bool(self.compared() < self.options.links)
        return bool(time.monotonic() - self.start < self.options.minutes * 60)

    def work(self, workspace: Workspace) -> None:
        while self.may_link():
            tally = Tally()
            with self.lock:
                number = next(self.numbers, None)
                self.tallies.append(tally)
            if number is None:
                return
            case = self.case(number)
            workspace.forget()
            failure = play(case, workspace, tally, self.may_link)
            self.add(number, case, tally)
            if failure:
                self.report(number, failure, workspace)

    def add(self, number: int, case: Case, tally: Tally) -> None:
        with self.lock:
            self.tallies = [other for other in self.tallies if other is not tally]
            self.total.counts += tally.counts
            self.total.routes += tally.routes
            self.total.left_out += tally.left_out
            self.by_feature.update(dict.fromkeys(case.config.tags, tally.counts["compared"]))
            self.fruitless = 0 if tally.counts["compared"] else self.fruitless + 1
            if self.gave_up:
                self.stop.set()
            if self.options.verbose:
                counts = ", ".join(f"{n} {name}" for name, n in tally.counts.items())
                print(
                    f"series {number} ({case.config}): {counts}", *tally.left_out, file=sys.stderr
                )
            elif time.monotonic() - self.last_progress > PROGRESS_SECONDS:
                self.last_progress = time.monotonic()
                print(f"{self.total.counts['compared']} links compared", file=sys.stderr)

    def report(self, number: int, failure: Failure, workspace: Workspace) -> None:
        options, title = self.options, f"seed {self.options.seed}, series {number}"
        with self.lock:
            self.failures += 1
            if self.failures >= options.failures:
                self.stop.set()
        print(
            f"FAILED after {self.compared()} links: {title}, step {len(failure.case.steps)}, "
            f"{failure.case.steps[-1].name} ({failure.case.config}): {failure.difference}",
            flush=True,
        )
        folder = options.out / f"{options.seed}-{number}"
        # Saved first as it is, in case shrinking is interrupted.
        save(failure, folder, title, workspace.toolchain, workspace.variables)
        if options.shrink_seconds:
            deadline = time.monotonic() + options.shrink_seconds
            failure = Shrinker(
                failure,
                workspace,
                lambda: time.monotonic() < deadline and not self.interrupted.is_set(),
            ).shrink()
            save(failure, folder, title, workspace.toolchain, workspace.variables)
            last = failure.case.steps[-1].program
            print(
                f"  shrunk to {len(failure.case.steps)} steps, {len(last.units)} modules and "
                f"{len(list(last.definitions()))} definitions ({failure.case.config}): "
                f"{failure.difference}"
            )
        print(f"  saved as {folder}", flush=True)

    def route_table(self) -> list[str]:
        counts = self.total.routes
        routes = sorted({route for _, route in counts})
        # Flavours and releases come first, and then the kinds of step.
        groups = sorted({g for g, _ in counts}, key=lambda g: (g not in FLAVOURS, g not in ALL, g))
        rows = [("links by route:", *routes)]
        rows += [(f"  {group}", *(str(counts[group, r]) for r in routes)) for group in groups]
        return [f"{name:<24}" + "".join(f"{cell:>8}" for cell in cells) for name, *cells in rows]

    def summary(self) -> str:
        counts = self.total.counts
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        cpu = sum(usage.ru_utime + usage.ru_stime for usage in usages)
        lines = [
            f"seed {self.options.seed}: {counts['compared']} links compared "
            f"({counts['run']} by running the program), {self.failures} failures",
            f"{counts['jobs']} jobs, {counts['hits']} hits, "
            f"{counts['import key']} hits after a change to a module that they import from",
            f"not compared: {counts['passed to lld']} passed to lld, "
            f"{counts['rejected by lld']} rejected by lld, {counts['not compiled']} not compiled",
            *(f"  {n} {why[:200]}" for why, n in self.total.left_out.most_common(12)),
            f"{time.monotonic() - self.start:.0f} s, "
            f"{cpu / max(counts['compared'], 1):.2f} s of CPU a link",
            *self.route_table(),
            "links by feature:",
        ]
        for _, axis in AXES:
            drawn = [f"{f.name}={self.by_feature[f.name]}" for f in axis if self.by_feature[f.name]]
            lines += textwrap.wrap(
                " ".join(drawn),
                100,
                initial_indent="  ",
                subsequent_indent="    ",
                break_on_hyphens=False,
            )
        return "\n".join(lines)
