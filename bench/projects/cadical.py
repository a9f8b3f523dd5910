"""The SAT solver CaDiCaL, for C++, with a problem built in."""

import shutil
from pathlib import Path

from bench.crates import fetch
from bench.driver import DRIVERS
from bench.recipe import Recipe

# Each has a `main`.
PROGRAMS = ("cadical.cpp", "mobical.cpp")
DEFINES = ["-DNBUILD", "-DNDEBUG", "-DNTRACING", "-DNUNLOCKED", "-DQUIET", '-DVERSION="bench"']


class Cadical(Recipe):
    def write_sources(self, src: Path) -> list[str]:
        shutil.copytree(fetch("cadical", "0.1.16") / "cadical" / "src", src)
        shutil.copy(DRIVERS / "pigeons.cpp", src)
        return sorted(path.name for path in src.glob("*.cpp") if path.name not in PROGRAMS)


_MODE = ["-O2", "-flto=full"]
FULL = Cadical("cadical", [*_MODE, "-w", *DEFINES], ["clang++", *_MODE])
