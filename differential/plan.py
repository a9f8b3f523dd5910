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

    units: list[Unit]
    is_swapped: bool
    archives: list[list[str]]
    texts: dict[str, str]
    arguments: list[str]


def plan(step: Step, config: Config, system: list[str]) -> Plan:
    sources = Sources(step.program, config)
    extras = [_extra(name, n, config) for name, n in commands.libraries(step, config).items()]
    arguments, texts = commands.link(step, config, system)
    return Plan(
        [*sources.units(), *extras],
        commands.is_swapped(step),
        commands.archives(step, config),
        sources.link_files() | texts,
        arguments,
    )


def _extra(name: str, value: int, config: Config) -> Unit:
    language, linkage = ("cc", 'extern "C" ') if "only-c++" in config else ("c", "")
    text = f"{linkage}__attribute__((used)) int extra(void) {{ return {value}; }}\n"
    source = f"{name}.{language}"
    return Unit(Module(name, language, ()), source, {source: text})
