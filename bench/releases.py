"""Runs a suite on another release of LLVM than the one that `scripts/bench` puts on PATH."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.packages import need_packages
from bench.process import say


@contextmanager
def on_path(release: int | None) -> Iterator[None]:
    """Puts Debian's build of the release first, installing it if it is missing."""
    before = os.environ["PATH"]
    if release:
        os.environ["PATH"] = f"{_install(release)}{os.pathsep}{before}"
    try:
        yield
    finally:
        os.environ["PATH"] = before


def _install(release: int) -> str:
    folder = f"/usr/lib/llvm-{release}/bin"
    packages = {"clang": "clang", "ld.lld": "lld", "llvm-nm": "llvm"}
    needs = [
        f"{folder}/{program}:{package}-{release}"
        for program, package in packages.items()
        if not Path(folder, program).exists()
    ]
    if needs:
        say(f"Installing LLVM {release} with apt-get")
        need_packages(*needs)
    return folder
