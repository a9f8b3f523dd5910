"""What a side's shortcuts cost the linked library: its code size, and the instructions it runs."""

import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from bench.driver import LIBRARY, Rig
from bench.linkers import Linker
from bench.packages import need_packages
from bench.process import BenchError, run, say
from bench.rows import Figure
from bench.scores import label_of
from bench.sides import INEXACT, LIMITED, LLD, Side
from bench.symbols import section_bytes

UNIT = "% change from lld's"


@dataclass(frozen=True)
class Execution:
    printed: str
    library: int  # Instructions in the library's own code.
    process: int


def code_size(label: str, linkers: Mapping[Side, Linker]) -> Iterator[Figure]:
    for side in _differing(linkers):
        lld, own = (section_bytes(linkers[each].output, ".text") for each in (LLD, side))
        detail = f"{own:,} bytes; lld {lld:,}"
        yield Figure(f"{label_of(side, label)}, code size", growth(lld, own), UNIT, detail)


def instructions(label: str, linkers: Mapping[Side, Linker], rig: Rig) -> Iterator[Figure]:
    if not (sides := _differing(linkers)):
        return
    if not shutil.which("valgrind"):
        say("Installing valgrind with apt-get")
        need_packages("valgrind:valgrind")
    lld = _execute(rig, linkers[LLD].output)
    for side in sides:
        own = _execute(rig, linkers[side].output)
        if own.printed != lld.printed:
            raise BenchError(f"{linkers[LLD].output} and {linkers[side].output} behave differently")
        detail = (
            f"{own.library:,}; lld {lld.library:,}; "
            f"whole process {growth(lld.process, own.process):+.2f}%"
        )
        grown = growth(lld.library, own.library)
        yield Figure(f"{label_of(side, label)}, instructions executed", grown, UNIT, detail)


def _differing(linkers: Mapping[Side, Linker]) -> list[Side]:
    return [side for side in (INEXACT, LIMITED) if side in linkers and LLD in linkers]


def growth(before: int, after: int) -> float:
    return round(100 * (after - before) / before, 3) or 0.0  # Never a negative zero.


def _execute(rig: Rig, library: Path) -> Execution:
    # Older releases of valgrind give up on clang's DWARF 5.
    run(["llvm-objcopy", "--strip-debug", library, rig.library])
    profile = rig.library.with_name("callgrind.out")
    options = [f"--callgrind-out-file={profile}", "--compress-strings=no"]
    printed = rig.run_under(["valgrind", "--tool=callgrind", *options])
    counts = _instructions_by_file(profile.read_text())
    if not counts[LIBRARY]:
        raise BenchError(f"{profile} shows no instruction in {LIBRARY}")
    return Execution(printed, counts[LIBRARY], counts.total())


def _instructions_by_file(profile: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    file, lines = "", iter(profile.splitlines())
    for line in lines:
        if line.startswith("ob="):
            file = Path(line.removeprefix("ob=")).name
        elif line.startswith("calls="):
            next(lines)  # The callee's cost, which its own entry repeats.
        elif line and line[0] in "0123456789+-*":
            counts[file] += sum(map(int, line.split()[1:]))
    return counts
