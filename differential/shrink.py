"""Reduces a failure by leaving out parts, each from all steps at once."""

from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import replace
from typing import Any

from .config import Config
from .features import FLAVOURS, INEXACT, MODES, RELEASES, TARGETS
from .model import Definition, Module, Program
from .series import Case, Failure, retry
from .workspace import Workspace

Parts = Collection[Hashable]
# Fields that can be emptied, each with its empty value.
OF_MODULES: dict[str, Any] = {"flags": (), "comment": 0, "top": 0, "literals": 0, "padding": 0}
OF_DEFINITIONS: dict[str, Any] = {
    **{"attribute": "", "linkage": "", "cost": 0, "has_own_header": False, "is_shown": False},
    **{"blank_lines": 0, "gaps": (), "directive": ""},
}


def programs(case: Case) -> Iterable[Program]:
    return (step.program for step in case.steps)


def modules(case: Case) -> Iterable[Hashable]:
    return (("module", m.name) for step in programs(case) for m in step.units if m.name != "m0")


def definitions(case: Case) -> Iterable[Hashable]:
    return (("definition", each.id) for step in programs(case) for _, each in step.definitions())


def terms(case: Case) -> Iterable[Hashable]:
    everything = (each for step in programs(case) for _, each in step.definitions())
    return (("term", term.id) for each in everything for term in each.terms)


def flags(case: Case) -> Iterable[Hashable]:
    for feature in case.config.features:
        is_fixed = feature in (INEXACT, *RELEASES, *FLAVOURS, *MODES, *TARGETS)
        if not is_fixed and not feature.variable.startswith("RELTO_PART"):
            yield "feature", feature.name
    for step in programs(case):
        yield from ((name, m.name) for m in step.modules for name in OF_MODULES if getattr(m, name))


def details(case: Case) -> Iterable[Hashable]:
    for step in programs(case):
        for _, each in step.definitions():
            for name in OF_DEFINITIONS:
                if getattr(each, name):
                    yield name, each.id


def without(case: Case, parts: Parts) -> Case:
    def emptied(fields: dict[str, Any], owner: Hashable) -> dict[str, Any]:
        return {name: empty for name, empty in fields.items() if (name, owner) in parts}

    def definition(old: Definition) -> Definition | None:
        if ("definition", old.id) in parts:
            return None
        terms = tuple(term for term in old.terms if ("term", term.id) not in parts)
        return replace(old, terms=terms, **emptied(OF_DEFINITIONS, old.id))

    def module(old: Module) -> Module:
        return replace(old, **emptied(OF_MODULES, old.name))

    def program(old: Program) -> Program:
        kept = (module(each) for each in old.modules if ("module", each.name) not in parts)
        return Program(tuple(kept)).mapped(definition)

    features = (each for each in case.config.features if ("feature", each.name) not in parts)
    kept = (step for n, step in enumerate(case.steps) if ("step", n) not in parts)
    steps = (replace(step, program=program(step.program)) for step in kept)
    return Case(Config(tuple(features)), tuple(steps))


class Shrinker:
    def __init__(
        self, failure: Failure, workspace: Workspace, has_time: Callable[[], bool]
    ) -> None:
        self.best, self.workspace, self.has_time = failure, workspace, has_time

    def shrink(self) -> Failure:
        while self.has_time():
            before = self.best
            self.drop_steps()
            for listing in (modules, flags, definitions, terms, details):
                self.drop(list(dict.fromkeys(listing(self.best.case))))
            if self.best == before:
                break
        return self.best

    def accepts(self, case: Case) -> bool:
        if not self.has_time() or case == self.best.case:
            return False
        found = retry(case, self.workspace)
        if found and found.kind == self.best.difference.kind:
            self.best = Failure(case, found)
            return True
        return False

    def drop_steps(self) -> None:
        """A stale hit needs only the link that stored the object, and the last."""
        case = self.best.case
        *earlier, last = case.steps
        for steps in [(last,), *((step, last) for step in reversed(earlier))]:
            if self.accepts(replace(case, steps=steps)):
                return
        for number in reversed(range(len(earlier))):
            self.accepts(without(self.best.case, [("step", number)]))

    def drop(self, parts: list[Hashable]) -> None:
        if parts and not self.accepts(without(self.best.case, parts)) and len(parts) > 1:
            self.drop(parts[: len(parts) // 2])
            self.drop(parts[len(parts) // 2 :])
