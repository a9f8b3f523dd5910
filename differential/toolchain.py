"""Finds the tools, and learns once what a program that is run links against."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from . import commands
from .config import Config
from .features import RELEASES
from .process import Result, run

PACKAGE = Path(__file__).parent
RUNTIME_SOURCES = ("runtime.c", "loader.c")


def releases(folders: Sequence[Path]) -> dict[str, Path]:
    """Each `bin` folder by the name of its feature. The default is that of the clang on PATH."""
    found = {}
    for folder in folders or [Path(shutil.which("clang") or "clang").resolve().parent]:
        version = subprocess.check_output([folder / "clang", "-dumpversion"], text=True)
        name = f"lld-{version.partition('.')[0]}"
        if name in found or all(name != known.name for known in RELEASES):
            raise OSError(
                f"{folder} has {name}, which is {'taken' if name in found else 'unknown'}"
            )
        found[name] = folder.absolute()
    return found


class Toolchain:
    def __init__(self, folder: Path, releases: dict[str, Path], needs_rust: bool) -> None:
        self.folder, self.releases = folder, releases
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
        self.system: dict[tuple[str, str], list[str]] = {}

    def of(self, config: Config) -> dict[str, str]:
        """The variables that choose the configuration's release."""
        folder = self.releases[config.release]
        return {
            "PATH": f"{folder}{os.pathsep}{self.environment['PATH']}",
            "RELTO_LLVM": str(folder),
        }

    def must_run(self, *command: str) -> Result:
        result = run(command, self.folder, self.environment)
        if result.code:
            raise OSError(f"{shlex.join(command)} failed:\n{result.printed}")
        return result

    def learn(self, driver: str, kind: str) -> list[str]:
        printed = self.must_run(driver, "-###", "-fuse-ld=lld", kind, "runtime.o").printed
        words = shlex.split(printed.splitlines()[-1])[1:]
        output = words.index("-o")
        return words[:output] + words[output + 2 :]

    def system_arguments(self, config: Config) -> list[str]:
        if "runs" not in config:
            return []
        # Every run of lld reads the libraries again, so C goes without those of C++.
        driver = "clang" if config.tags & {"only-c", "rust"} else "clang++"
        kind = next((each for each in ("-pie", "-shared") if each in config.link_flags), "-no-pie")
        if (driver, kind) not in self.system:
            self.system[driver, kind] = self.learn(driver, kind)
        return self.system[driver, kind]
