"""The Lua interpreter with a script built in: as a program, and as firmware for a Cortex-M4."""

import shutil
from dataclasses import replace
from pathlib import Path

from bench.crates import fetch
from bench.driver import DRIVERS
from bench.files import fresh_folder
from bench.packages import need_packages
from bench.process import run
from bench.recipe import Recipe, object_name

PROFILE = "lua.profdata"
SCRIPT = "firmware.ld"
# Lua would otherwise seed its hashes from the time.
FLAGS = ["-w", "-Dluai_makeseed(L)=0"]
CORTEX_M = ["--target=thumbv7em-none-eabi", "-mcpu=cortex-m4"]
NEWLIB = "/usr/include/newlib"


class Lua(Recipe):
    def write_sources(self, src: Path) -> list[str]:
        shutil.copytree(fetch("lua-src", "551.1.1") / "lua-5.4.9", src)
        shutil.copy(DRIVERS / "lua.c", src)
        return sorted(path.name for path in src.glob("*.c"))


class ProfiledLua(Lua):
    def write_sources(self, src: Path) -> list[str]:
        """Also trains the profile."""
        sources = super().write_sources(src)
        folder = fresh_folder(src.parent / "training")
        instrument = f"-fprofile-generate={folder}"
        replace(self, flags=["-O2", instrument, *FLAGS]).compile_all(src, sources, folder)
        objects = [folder / object_name(source) for source in sources]
        run(["clang", "-fuse-ld=lld", instrument, *objects, "-lm", "-o", folder / "lua"])
        run([folder / "lua"], folder)
        run(["llvm-profdata", "merge", *folder.glob("*.profraw"), "-o", src / PROFILE])
        shutil.rmtree(folder)
        return sources


class Firmware(Lua):
    def write_sources(self, src: Path) -> list[str]:
        need_packages(f"{NEWLIB}/stdio.h:libnewlib-dev")
        sources = super().write_sources(src)
        shutil.copy(DRIVERS / SCRIPT, src)
        return sources


def _firmware(level: str) -> Recipe:
    mode = [*CORTEX_M, level, "-flto=full"]
    # Only its size is measured, so it needs no C library.
    link = ["-nostdlib", f"-Tsrc/{SCRIPT}", "-Wl,--unresolved-symbols=ignore-all"]
    flags = [*mode, *FLAGS, f"-isystem{NEWLIB}"]
    return Firmware(f"lua-firmware{level}", flags, ["clang", *mode, *link])


_MODE = ["-O2", "-flto=full"]
FULL = Lua("lua", [*_MODE, *FLAGS], ["clang", *_MODE], ["-lm"])
FULL_PROFILE = ProfiledLua(
    "lua-profile", [*_MODE, *FLAGS, f"-fprofile-use={PROFILE}"], ["clang", *_MODE], ["-lm"]
)
FIRMWARE = [_firmware("-Os"), _firmware("-Oz")]
