"""One choice of features, and the flags and variables that follow from it."""

import platform
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from random import Random

from .features import AXES, DEBUG, NEEDED, RELEASES, Feature
from .flavours import FLAVOURS, Flavour
from .model import holds

HOST = {"x86_64": "x86-64", "aarch64": "aarch64"}.get(platform.machine(), "")
ATTEMPTS = 20_000


@dataclass(frozen=True)
class Config:
    features: tuple[Feature, ...]

    @cached_property
    def tags(self) -> frozenset[str]:
        """The features' names, and what follows from them.

        `host` is for this machine's target, `loose` where the bytes need not be lld's, `runs` for a
        program that is run, `debug` and `profile` for either of any kind, and `since-N` for each
        release up to the one drawn.
        """
        tags = {feature.name for feature in self.features}
        for index, release in enumerate(RELEASES):
            if release.name in tags:
                tags |= {each.name.replace("lld", "since") for each in RELEASES[: index + 1]}
        if tags & {"partitions", "inexact"}:
            tags.add("loose")
        if tags & {"sample-profile", "profile-use"}:
            tags.add("profile")
        if HOST in tags:
            tags |= {"host", "runs"} if "loose" in tags else {"host"}
        if any(feature.name in tags for feature in DEBUG):
            tags.add("debug")
        return frozenset(tags)

    def __contains__(self, tag: str) -> bool:
        return tag in self.tags

    def __str__(self) -> str:
        return " ".join(feature.name for feature in self.features)

    @property
    def release(self) -> str:
        return next(release.name for release in RELEASES if release.name in self)

    @property
    def flavour(self) -> Flavour:
        return next(flavour for name, flavour in FLAVOURS.items() if name in self)

    @property
    def compile_flags(self) -> list[str]:
        return [flag for feature in self.features for flag in feature.compile.split()]

    @property
    def rust_flags(self) -> list[str]:
        return [flag for feature in self.features for flag in feature.rust.split()]

    @property
    def link_flags(self) -> list[str]:
        return [flag for feature in self.features for flag in self.flavour.spell(feature.link)]

    @property
    def variables(self) -> dict[str, str]:
        return dict(each.variable.split("=") for each in self.features if each.variable)


def draw(random: Random, only: Collection[str], without: Collection[str]) -> Config:
    for _ in range(ATTEMPTS):
        config = Config(())
        for weight_of_none, axis in AXES:
            allowed = [f for f in axis if holds(f.needs, config.tags) and f.name not in without]
            wanted = [feature for feature in allowed if feature.name in only]
            choices = wanted or allowed
            if choices:
                weights = [*(each.weight for each in choices), 0 if wanted else weight_of_none]
                chosen = random.choices([*choices, None], weights)[0]
                config = Config((*config.features, chosen)) if chosen else config
        # Names on one axis are alternatives.
        wishes = ({feature.name for feature in axis} & set(only) for _, axis in AXES)
        is_whole = all(set(axis) & set(config.features) for axis in NEEDED)
        if is_whole and all(names & config.tags for names in wishes if names):
            return config
    raise ValueError(f"no configuration has {' and '.join(only)}")
