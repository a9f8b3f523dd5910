"""The HiGHS solver's library, for C++. Its edits are synthetic, and chosen by a fixed seed."""

import random
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.crates import fetch
from bench.driver import Driver
from bench.files import read_source, write_source
from bench.recipe import Edit, Recipe

SEED = 1
SOURCE_LISTS = ("highs", "cupdlp", "ipx", "basiclu", "hipo", "factor_highs", "hipo_util")
CONFIG = """\
#define FAST_BUILD
#define CUPDLP_CPU
#define CMAKE_BUILD_TYPE "Release"
#define HIGHS_HAVE_BUILTIN_CLZ
#define HIGHS_GITHASH "n/a"
#define HIGHS_VERSION_MAJOR 1
#define HIGHS_VERSION_MINOR 16
#define HIGHS_VERSION_PATCH 0
"""
INCLUDES = """
    . extern highs highs/interfaces highs/io highs/ipm highs/ipm/ipx highs/ipm/basiclu
    highs/lp_data highs/mip highs/model highs/parallel highs/pdlp highs/pdlp/cupdlp
    highs/pdlp/hipdlp highs/presolve highs/qpsolver highs/simplex highs/util
"""
# The library leaves its table of optional extras to the program.
DRIVER_FLAGS = """
    -I. -Ihighs -Iextern -DHIGHS_EXTRAS_VERSION="1.16.0"
    extern/HighsExtrasApi.cpp extern/HighsExtrasExternalDeps.cpp -lstdc++
"""
DRIVER = Driver("highs", DRIVER_FLAGS.split())

# The head of a member function's definition, through its opening brace.
FUNCTION = re.compile(r"^\w[\w:<>&* ]* \w+::\w+\([^;{}]*\)(?: const)? \{$", re.MULTILINE)
# A new line that the optimiser cannot remove, and that needs no new symbol.
STATEMENT = "\n  { volatile int edited = 1; (void)edited; }"


class Highs(Recipe):
    def write_sources(self, src: Path) -> list[str]:
        tree = fetch("highs-sys", "1.16.0") / "HiGHS"
        for folder in ("highs", "extern"):
            shutil.copytree(tree / folder, src / folder)
        write_source(src / "HConfig.h", CONFIG)
        cmake = read_source(tree / "cmake/sources.cmake")
        lists = dict(re.findall(r"set\((\w+)_sources\s([^)]*)\)", cmake))
        return sorted(f"highs/{file}" for name in SOURCE_LISTS for file in lists[name].split())

    def candidates(self, src: Path, sources: Sequence[str]) -> Iterator[Edit]:
        """Adds a statement to a random member function of a random file."""
        rng = random.Random(SEED)
        for source in rng.sample(sources, len(sources)):
            text = read_source(src / source)
            if bodies := [match.end() for match in FUNCTION.finditer(text)]:
                at = rng.choice(bodies)
                yield Edit(source, text[:at] + STATEMENT + text[at:])


def _recipe(name: str, *mode: str) -> Recipe:
    includes = (f"-I{folder}" for folder in INCLUDES.split())
    return Highs(
        name,
        flags=["-O2", *mode, "-fPIC", "-w", "-DNDEBUG", *includes],
        driver=["clang++", "-O2", *mode, "-shared"],
        edits=6,
    )


THIN = _recipe("highs", "-flto=thin")
THIN_DEBUG = _recipe("highs-debug", "-flto=thin", "-g")
