"""Finds the tools, and learns once what a program that is run links against."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from . import commands
from .config import Config
from .process import Result, run

PACKAGE = Path(__file__).parent
RUNTIME_SOURCES = ("runtime.c", "loader.c")


class Toolchain:
    def __init__(self, folder: Path, needs_rust: bool) -> None:
        self.folder = folder
        path = os.environ["PATH"]
        if needs_rust:
            # rustup's proxy would add a process to each compilation.
            sysroot = subprocess.check_output(["rustc", "--print=sysroot"], text=True).strip()
            path = f"{sysroot}/bin{os.pathsep}{path}"
        self.environment = {"PATH": path}
        folder.mkdir()
        for name in RUNTIME_SOURCES:
            shutil.copy(PACKAGE / name, folder)
        self.must_run(*commands.RUNTIME)
        self.must_run(*commands.LOADER)
        self.system = {kind: self.learn(kind) for kind in ("-pie", "-no-pie", "-shared")}

    def must_run(self, *command: str) -> Result:
        result = run(command, self.folder, self.environment)
        if result.code:
            raise OSError(f"{shlex.join(command)} failed:\n{result.printed}")
        return result

    def learn(self, kind: str) -> list[str]:
        printed = self.must_run("clang++", "-###", "-fuse-ld=lld", kind, "runtime.o").printed
        words = shlex.split(printed.splitlines()[-1])[1:]
        output = words.index("-o")
        return words[:output] + words[output + 2 :]

    def system_arguments(self, config: Config) -> list[str]:
        kinds = (kind for kind in self.system if kind in config.link_flags)
        return self.system[next(kinds, "-no-pie")]
