"""Links each step of a case against one cache, until the two linkers differ."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from .builder import Build, CompileError
from .compare import Difference, Outcome, Promise, difference
from .config import Config
from .flavours import FLAVOURS
from .steps import Step
from .workspace import Workspace


@dataclass(frozen=True)
class Case:
    config: Config
    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Failure:
    case: Case
    """Its last step shows the difference."""
    difference: Difference


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    routes: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Compared links by their flavour, release or kind of step, and their route."""
    beyond: Counter[str] = field(default_factory=Counter)
    """Links with a hit that lld's key could not have given, by the same groups."""
    left_out: Counter[str] = field(default_factory=Counter)
    """Why links were not compared."""

    def leave_out(self, count: str, why: str) -> None:
        self.counts[count] += 1
        self.left_out[f"{count}: {why.strip().partition(chr(10))[0]}"] += 1


def judge(
    build: Build, step: Step, expected: Outcome, got: Outcome, workspace: Workspace
) -> Difference | None:
    promise = Promise.of(step, build.config)
    found = difference(expected, got, promise)
    if found or promise is not Promise.INEXACT or "debug" not in build.config:
        return found
    place = expected.files != got.files and workspace.stale_line(build, expected, got)
    return Difference("lines", str(place)) if place else None


def play(
    case: Case, workspace: Workspace, tally: Tally, may_link: Callable[[], bool]
) -> Failure | None:
    """A step that cannot be compared ends the series, as the next would most likely be alike."""
    workspace.start()
    previous = None
    seen: set[tuple[bytes, ...]] = set()
    for number, step in enumerate(case.steps, 1):
        if not may_link():
            break
        try:
            build = workspace.take(step, case.config)
        except CompileError as error:
            tally.leave_out("not compiled", str(error))
            break
        if (build, step.is_exact) == previous and "replay" not in case.config:
            continue
        previous = build, step.is_exact
        expected, imports = workspace.reference(build)
        if expected.link.code or (expected.run and expected.run.code):
            run = f"its program ends with {expected.run.code}" if expected.run else ""
            tally.leave_out("rejected by lld", run or expected.link.printed)
            break
        got, report = workspace.under_test(build, step)
        found = judge(build, step, expected, got, workspace)
        if report.passed_on is not None and not found:
            tally.leave_out("passed to lld", report.passed_on)
            break

        inputs = dict(build.inputs)
        # lld's own key covers all of this, so a hit on a new combination is the import key's.
        wholes = {name: tuple(inputs[n] for n in (name, *imports[name])) for name in imports}
        beyond = sum(name in wholes and wholes[name] not in seen for name in report.hits)
        is_inexact = Promise.of(step, case.config) is Promise.INEXACT
        tally.counts.update(
            {
                "compared": 1,
                "run": got.run is not None,
                "jobs": report.jobs,
                "hits": len(report.hits),
                "import key": beyond,
                "beyond lld": beyond > 0,
                "debug": "debug" in case.config,
                "inexact": is_inexact,
                "other bytes": is_inexact and expected.files != got.files,
                "split": is_inexact and "thin" in case.config and report.jobs > len(wholes),
            }
        )
        groups = (*(case.config.tags & FLAVOURS.keys()), case.config.release, step.name)
        tally.routes.update((group, report.route) for group in groups)
        tally.beyond.update(groups if beyond else ())
        seen.update(wholes.values())
        if found:
            return Failure(replace(case, steps=case.steps[:number]), found)
    return None


def retry(case: Case, workspace: Workspace) -> Difference | None:
    """Compares only the last step; the others fill the cache."""
    workspace.start()
    try:
        for step in case.steps:
            build = workspace.take(step, case.config)
            got, _ = workspace.under_test(build, step)
    except CompileError:
        return None
    expected, _ = workspace.reference(build)
    if expected.link.code or (expected.run and expected.run.code):
        return None
    return judge(build, step, expected, got, workspace)
