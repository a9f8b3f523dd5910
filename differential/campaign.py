"""Hands out numbered series to the jobs, and adds up what they find."""

import argparse
import sys
import threading
import time
from itertools import count
from random import Random

from .config import draw
from .edits import Editor
from .generate import Generator
from .save import save
from .series import Case, Failure, Tally, play
from .shrink import Shrinker
from .steps import Stepper
from .summary import Summary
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
        self.summary = Summary()
        self.total = self.summary.total
        self.failures = self.fruitless = 0
        self.start = self.last_progress = time.monotonic()

    def case(self, number: int, workspace: Workspace) -> Case:
        random = Random(f"{self.options.seed}/{number}")
        config = draw(random, self.options.only, self.options.without)
        # Without the import key, new programs teach more than further edits.
        is_brief = config.tags & {"partitions", "full", "cs-profile"}
        brief = 8 if "replay" in config else 4
        length = min(self.options.steps, brief) if is_brief else self.options.steps
        editor = Editor(Generator(random, config))
        # Apart, so that what the compiler prints cannot alter the edits.
        counts = Random(f"{self.options.seed}/{number}/profile")
        stepper = Stepper(editor, lambda program: workspace.builder.train(program, config, counts))
        return Case(config, stepper.series(length))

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
            case = self.case(number, workspace)
            workspace.forget()
            failure = play(case, workspace, tally, self.may_link)
            self.add(number, case, tally)
            if failure:
                self.report(number, failure, workspace)

    def add(self, number: int, case: Case, tally: Tally) -> None:
        with self.lock:
            self.tallies = [other for other in self.tallies if other is not tally]
            self.summary.add(case.config, tally)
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
