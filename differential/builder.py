"""Makes the inputs of links, in a folder of its own, so that only a step touches those in use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from . import commands, profiles
from .config import Config
from .model import Program
from .plan import plan
from .process import Result, run
from .render import Sources
from .steps import SWAPPED, Step
from .toolchain import Toolchain


class CompileError(Exception):
    pass


@dataclass(frozen=True)
class Build:
    config: Config
    arguments: tuple[str, ...]
    inputs: tuple[tuple[str, bytes], ...]
    sources: Mapping[str, str] = field(compare=False)


class Builder:
    def __init__(self, folder: Path, toolchain: Toolchain, environment: Mapping[str, str]) -> None:
        self.folder, self.toolchain, self.environment = folder, toolchain, environment
        self.products: dict[tuple[object, ...], bytes] = {}
        for name in commands.LIBRARY_FOLDERS:
            (folder / name).mkdir(parents=True)

    def build(self, step: Step, config: Config) -> Build:
        planned = plan(step, config, self.toolchain.system_arguments(config))
        known = encoded(planned.profiles)
        for command in planned.indexers:
            text = {command[2]: known[command[2]]}
            known[command[-1]] = self.product(command, text, command[-1], config)
        inputs = {name: known.pop(name) for name in list(known) if commands.LINK_PROFILE in name}
        for unit in planned.units:
            command = commands.compile_unit(unit, config)
            if unit.module.language == "rs":
                command.insert(1, f"--remap-path-prefix={self.folder}=.")
            sources = encoded(unit.files) | known
            inputs[command[-1]] = self.product(command, sources, command[-1], config)
        if planned.is_swapped:
            one, other = SWAPPED
            inputs[one], inputs[other] = inputs[other], inputs[one]
        for command in planned.archives:
            _, _, archive, *members = command
            inputs[archive] = self.product(
                command, {m: inputs[m] for m in members}, archive, config
            )
        inputs |= encoded(planned.texts)
        return Build(config, tuple(planned.arguments), tuple(inputs.items()), planned.sources)

    def train(self, program: Program, config: Config, random: Random) -> str:
        """A profile of the kind that the configuration uses, if it uses one."""
        if "sample-profile" in config:
            return profiles.sampled(Sources(program, config), random)
        if "profile-use" not in config:
            return ""
        listings = [
            self.run(commands.list_counters(unit, config), encoded(unit.files), config).printed
            for unit in Sources(program, config).units()
            if unit.module.language != "rs"
        ]
        return profiles.instrumented(listings, random)

    def product(
        self, command: list[str], files: Mapping[str, bytes], output: str, config: Config
    ) -> bytes:
        key = (*command, *files.items())
        if key not in self.products:
            (self.folder / output).unlink(missing_ok=True)
            result = self.run(command, files, config)
            if result.code:
                errors = (line for line in result.printed.splitlines() if "error" in line)
                raise CompileError(next(errors, result.printed))
            self.products[key] = (self.folder / output).read_bytes()
        return self.products[key]

    def run(self, command: list[str], files: Mapping[str, bytes], config: Config) -> Result:
        for name, content in files.items():
            (self.folder / name).write_bytes(content)
        return run(command, self.folder, {**self.environment, **self.toolchain.of(config)})


def encoded(texts: Mapping[str, str]) -> dict[str, bytes]:
    return {name: text.encode() for name, text in texts.items()}
