"""All that makes the inputs of one link, for the workspace to run or a saved case to list."""

from dataclasses import dataclass

from . import commands
from .config import Config
from .model import Module
from .render import Sources, Unit
from .steps import Step


@dataclass(frozen=True)
class Plan:
    """Its parts are made in this order."""

    profiles: dict[str, str]
    indexers: list[list[str]]
    """Each has its profile as the third word, and its output as the last."""
    units: list[Unit]
    is_swapped: bool
    archives: list[list[str]]
    texts: dict[str, str]
    arguments: list[str]

    @property
    def sources(self) -> dict[str, str]:
        return {name: text for unit in self.units for name, text in unit.files.items()}


def plan(step: Step, config: Config, system: list[str]) -> Plan:
    sources = Sources(step.program, config)
    extras = [_extra(name, n, config) for name, n in commands.libraries(step, config).items()]
    arguments, texts = commands.link(step, config, system)
    if "versions" in config:
        texts["versions"] = "".join(f"V{n} {{}};\n" for n in range(1, 6))
    profiles = {}
    if "profile" in config:
        profiles[commands.COMPILE_PROFILE] = step.profiles.compile
        profiles[commands.LINK_PROFILE] = step.profiles.link
    return Plan(
        profiles,
        [commands.index_profile(name) for name in profiles if "profile-use" in config],
        [*sources.units(), *extras],
        commands.is_swapped(step),
        commands.archives(step, config),
        texts,
        arguments,
    )


def _extra(name: str, value: int, config: Config) -> Unit:
    language, linkage = ("cc", 'extern "C" ') if "only-c++" in config else ("c", "")
    text = f"{linkage}__attribute__((used)) int extra(void) {{ return {value}; }}\n"
    source = f"{name}.{language}"
    return Unit(Module(name, language, ()), source, {source: text})
