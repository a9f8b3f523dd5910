"""Generated C libraries of any size, in which each module calls into two others."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.files import write_source
from bench.process import driver_command, run
from bench.project import without_option
from bench.recipe import Recipe, object_name

MODULES_PER_RUN = 250


@dataclass(frozen=True)
class Generated(Recipe):
    modules: int = 1
    functions: int = 1

    def write_sources(self, src: Path) -> list[str]:
        sources = [f"m{number}.c" for number in range(self.modules)]
        for number, source in enumerate(sources):
            write_source(src / source, self._module(number))
        return sources

    def compile_all(self, src: Path, sources: Sequence[str], into: Path) -> None:
        """Gives many files to one front end, as starting it costs more than compiling one."""
        front_end = driver_command(["clang", *self.flags, "-c", sources[0]], src)[:-1]
        front_end = without_option(without_option(front_end, "-o"), "-main-file-name")
        for first in range(0, len(sources), MODULES_PER_RUN):
            run([*front_end, *sources[first : first + MODULES_PER_RUN]], src)
        for source in sources:
            (src / source).with_suffix(".bc").rename(into / object_name(source))

    def _module(self, number: int) -> str:
        called = self.modules - 1  # The last module is left without importers.
        near, far = (number + 1) % called, (number * 7 + 3) % called
        return (
            f"int puts(const char *), leaf{near}(int), leaf{far}(int);\n"
            f"static int calls;\nint leaf{number}(int x) {{ return x * {number + 3} + calls++; }}\n"
        ) + "".join(
            f"int f{number}_{each}(int x) {{\n"
            f'  if (x < {each}) puts("function {each} of module {number}");\n'
            f"  return leaf{near}(x) ^ leaf{far}(x + {each});\n}}\n"
            for each in range(self.functions)
        )


def library(lto: str, modules: int, functions: int) -> Generated:
    mode = ["-O2", f"-flto={lto}"]
    return Generated(
        f"generated-{lto}-{modules}",
        flags=[*mode, "-fPIC"],
        driver=["clang", *mode, "-shared"],
        modules=modules,
        functions=functions,
    )


THIN_SIZES = (library("thin", 500, functions=1), library("thin", 5000, functions=1))
FULL_SIZES = (library("full", 50, functions=20), library("full", 500, functions=20))
