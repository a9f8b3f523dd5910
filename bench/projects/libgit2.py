"""libgit2 as a shared library. Its edits are real: each file's next release, one at a time."""

import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bench.crates import fetch
from bench.driver import Driver
from bench.files import fresh_folder, write_source
from bench.packages import need_packages
from bench.process import run
from bench.project import Project
from bench.recipe import Edit, Recipe, object_name, upgrades
from bench.split_dwarf import SplitDwarfProject

CRATE, OLD, NEW = "libgit2-sys", "0.18.1", "0.18.9"

SOURCES = """
    src/libgit2/*.c src/util/*.c src/libgit2/transports/*.c src/libgit2/streams/*.c
    src/util/unix/*.c deps/llhttp/*.c deps/xdiff/*.c deps/pcre/*.c
    src/util/allocators/failalloc.c src/util/allocators/stdalloc.c
    src/util/hash/collisiondetect.c src/util/hash/sha1dc/sha1.c src/util/hash/sha1dc/ubc_check.c
    src/util/hash/builtin.c src/util/hash/rfc6234/sha224-256.c
"""
FLAGS = """
    -fPIC -w -Iinc -Ilibgit2/include -Ilibgit2/src/libgit2 -Ilibgit2/src/util
    -Ilibgit2/deps/llhttp -Ilibgit2/deps/xdiff -Ilibgit2/deps/pcre
    -DGIT_REGEX_BUILTIN -DHAVE_STDINT_H -DHAVE_MEMMOVE -DNO_RECURSE -DNEWLINE=10
    -DPOSIX_MALLOC_THRESHOLD=10 -DLINK_SIZE=2 -DPARENS_NEST_LIMIT=250 -DMATCH_LIMIT=10000000
    -DMATCH_LIMIT_RECURSION=MATCH_LIMIT -DMAX_NAME_SIZE=32 -DMAX_NAME_COUNT=10000
    -DSHA1DC_NO_STANDARD_INCLUDES -DSHA1DC_CUSTOM_INCLUDE_SHA1_C="common.h"
    -DSHA1DC_CUSTOM_INCLUDE_UBC_CHECK_C="common.h"
"""
FEATURES = """
    THREADS TRACE HTTPPARSER_BUILTIN USE_NSEC IO_POLL IO_SELECT USE_STAT_MTIM ARCH_64
    SHA1_COLLISIONDETECT SHA256_BUILTIN
"""
PROFILE = "libgit2.profdata"
DRIVER = Driver("libgit2", ["-Ilibgit2/include", "-lz"])
# The files of the synthetic series, from many importers to few.
OFTEN_EDITED = [f"libgit2/src/libgit2/{name}.c" for name in ("repository", "index", "merge")]


class Libgit2(Recipe):
    def write_sources(self, src: Path) -> list[str]:
        tree = shutil.copytree(fetch(CRATE, OLD) / "libgit2", src / "libgit2")
        features = "".join(f"#define GIT_{feature} 1\n" for feature in FEATURES.split())
        write_source(src / "inc/git2_features.h", features)
        files = (path for pattern in SOURCES.split() for path in tree.glob(pattern))
        return sorted(str(path.relative_to(src)) for path in files)

    def candidates(self, src: Path, sources: Sequence[str]) -> Iterator[Edit]:
        return upgrades(src, sources, fetch(CRATE, NEW))


class SplitDwarfLibgit2(Libgit2):
    def compile(self, src: Path, source: str, into: Path) -> Path:
        # The output's path ends up in the object, and in a real build no edit changes it.
        name = object_name(source)
        run(["clang", *self.flags, "-c", source, "-o", name], src)
        return (src / name).rename(into / name)

    def prepare(self, work: Path) -> Project:
        plain = super().prepare(work)
        return SplitDwarfProject(
            plain.folder, plain.driver, plain.inputs, plain.libraries, plain.edits
        )


class ProfiledLibgit2(Libgit2):
    def write_sources(self, src: Path) -> list[str]:
        """Also trains the profile, once: it goes stale over the edits, as a real one does."""
        sources = super().write_sources(src)
        folder = fresh_folder(src.parent / "training")
        instrument = f"-fprofile-generate={folder}"
        _recipe("training", instrument).compile_all(src, sources, folder)
        objects = [folder / object_name(source) for source in sources]
        DRIVER.build(src, [instrument, *objects], folder / "driver")
        run([folder / "driver"], folder)
        run(["llvm-profdata", "merge", *folder.glob("*.profraw"), "-o", src / PROFILE])
        shutil.rmtree(folder)
        return sources


class CMakeLibgit2(Libgit2):
    def compile_all(self, src: Path, sources: Sequence[str], into: Path) -> None:
        """CMake names each source by its absolute path."""
        need_packages("cmake:cmake", "ninja:ninja-build")
        flags = [f"-I{src}/{flag[2:]}" if flag.startswith("-I") else flag for flag in self.flags]
        flags.append(f"-ffile-prefix-map={src.parent}=.")
        lines = [
            "cmake_minimum_required(VERSION 3.16)",
            "project(git2 C)",
            f"add_library(git2 OBJECT {' '.join(sources)})",
        ]
        write_source(src / "CMakeLists.txt", "\n".join(lines))
        build = src.parent / "build"
        options = ["-DCMAKE_C_COMPILER=clang", f"-DCMAKE_C_FLAGS={shlex.join(flags)}"]
        run(["cmake", "-GNinja", "-S", src, "-B", build, *options])
        run(["ninja", "-C", build])
        for source in sources:
            (build / f"CMakeFiles/git2.dir/{source}.o").rename(into / object_name(source))


def _recipe(name: str, *mode: str, kind: type[Libgit2] = Libgit2) -> Recipe:
    return kind(
        name,
        flags=["-O2", *mode, *FLAGS.split()],
        driver=["clang", "-O2", *mode, "-shared"],
        edits=24,
    )


THIN = _recipe("libgit2-thin", "-flto=thin")
THIN_19 = _recipe("libgit2-thin-19", "-flto=thin")
THIN_DEBUG = _recipe("libgit2-thin-debug", "-flto=thin", "-g")
THIN_SPLIT_DWARF = _recipe(
    "libgit2-thin-split-dwarf", "-flto=thin", "-g", "-gsplit-dwarf", kind=SplitDwarfLibgit2
)
# The link runs one folder above the compiler.
THIN_PROFILE = replace(
    _recipe("libgit2-thin-profile", "-flto=thin", f"-fprofile-use={PROFILE}", kind=ProfiledLibgit2),
    driver=["clang", "-O2", "-flto=thin", f"-fprofile-use=src/{PROFILE}", "-shared"],
)
CHECKOUTS = [
    replace(_recipe(f"libgit2-cmake-{name}", "-flto=thin", kind=CMakeLibgit2), edits=0)
    for name in ("one", "another")
]
FULL = _recipe("libgit2-full", "-flto=full")
FULL_DEBUG = _recipe("libgit2-full-debug", "-flto=full", "-g")
