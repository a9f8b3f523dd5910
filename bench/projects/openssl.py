"""libcrypto and libssl as one shared library. Its edits are real, as libgit2's are."""

import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.crates import fetch
from bench.driver import Driver
from bench.process import run
from bench.recipe import Edit, Recipe, upgrades

CRATE, OLD, NEW = "openssl-src", "300.5.1", "300.5.4"

OPTIONS = "CC=clang no-asm no-shared no-module no-legacy no-tests no-apps no-docs"
FLAGS = """
    -fPIC -w -I. -Iinclude -Icrypto -Iproviders/common/include -Iproviders/common/include/prov
    -Iproviders/implementations/include -Iproviders/fips/include
    -DNDEBUG -DL_ENDIAN -DOPENSSL_PIC -DOPENSSL_BUILDING_OPENSSL -DOPENSSL_USE_NODELETE
    -DOPENSSLDIR="/ssl" -DENGINESDIR="/ssl/engines" -DMODULESDIR="/ssl/modules"
"""
DRIVER = Driver("openssl", ["-Iinclude"])

# In the commands that make would run.
GENERATED = re.compile(r"> (\S+\.[ch])$", re.MULTILINE)
COMPILED = re.compile(r"^clang .* (\S+\.c)$", re.MULTILINE)


class Openssl(Recipe):
    def write_sources(self, src: Path) -> list[str]:
        shutil.copytree(fetch(CRATE, OLD) / "openssl", src)
        run(["perl", "Configure", *OPTIONS.split()], src)
        run(["make", "build_generated"], src)
        plan = run(["make", "--dry-run", "libcrypto.a", "libssl.a"], src)
        run(["make", *GENERATED.findall(plan)], src)
        return sorted(set(COMPILED.findall(plan)))

    def candidates(self, src: Path, sources: Sequence[str]) -> Iterator[Edit]:
        return upgrades(src, sources, fetch(CRATE, NEW) / "openssl")


_MODE = ["-O2", "-flto=thin"]
THIN = Openssl(
    "openssl", flags=[*_MODE, *FLAGS.split()], driver=["clang", *_MODE, "-shared"], edits=24
)
