"""Makes the inputs of links, in a folder of its own, so that only a step touches those in use."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from . import commands
from .config import Config
from .plan import plan
from .process import run
from .steps import SWAPPED, Step
from .toolchain import Toolchain


class CompileError(Exception):
    pass


@dataclass(frozen=True)
class Build:
    config: Config
    arguments: tuple[str, ...]
    inputs: tuple[tuple[str, bytes], ...]


class Builder:
    def __init__(self, folder: Path, toolchain: Toolchain, environment: Mapping[str, str]) -> None:
        self.folder, self.toolchain, self.environment = folder, toolchain, environment
        self.products: dict[tuple[object, ...], bytes] = {}
        for name in commands.LIBRARY_FOLDERS:
            (folder / name).mkdir(parents=True)

    def build(self, step: Step, config: Config) -> Build:
        planned = plan(step, config, self.toolchain.system_arguments(config))
        inputs = {}
        for unit in planned.units:
            command = commands.compile_unit(unit, config)
            if unit.module.language == "rs":
                command.insert(1, f"--remap-path-prefix={self.folder}=.")
            sources = {name: text.encode() for name, text in unit.files.items()}
            inputs[command[-1]] = self.product(command, sources, command[-1], config)
        if planned.is_swapped:
            one, other = SWAPPED
            inputs[one], inputs[other] = inputs[other], inputs[one]
        for command in planned.archives:
            _, _, archive, *members = command
            inputs[archive] = self.product(
                command, {m: inputs[m] for m in members}, archive, config
            )
        inputs |= {name: text.encode() for name, text in planned.texts.items()}
        return Build(config, tuple(planned.arguments), tuple(inputs.items()))

    def product(
        self, command: list[str], files: Mapping[str, bytes], output: str, config: Config
    ) -> bytes:
        key = (*command, *files.items())
        if key not in self.products:
            for name, content in files.items():
                (self.folder / name).write_bytes(content)
            (self.folder / output).unlink(missing_ok=True)
            result = run(command, self.folder, {**self.environment, **self.toolchain.of(config)})
            if result.code:
                errors = (line for line in result.printed.splitlines() if "error" in line)
                raise CompileError(next(errors, result.printed))
            self.products[key] = (self.folder / output).read_bytes()
        return self.products[key]
