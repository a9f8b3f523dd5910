"""What partitions do to the linked program: its size, and the instructions that it executes."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.context import Context
from bench.linkers import ReltoLink, require_same_exports
from bench.packages import need_packages
from bench.partitioned import PARTITIONS
from bench.process import BenchError, run
from bench.project import Project
from bench.projects.rust import Crate
from bench.projects.sqlite import WORKLOAD
from bench.quality import growth
from bench.rows import Figure, Row
from bench.suites import rust
from bench.symbols import section_bytes

UNIT = "% change from unsplit"
SQL = ["-init", "/dev/null", ":memory:", WORKLOAD]


def measure(
    context: Context,
    sqlite: Project,
    lua: Project,
    profiled: Project,
    cadical: Project,
    hexyl: Crate,
    *firmware: Project,
) -> Iterator[Row]:
    need_packages("valgrind:valgrind")
    outputs = _link(context, sqlite)
    yield from _program("SQLite", outputs, SQL)
    yield _size("SQLite, debug info", outputs, ".debug")
    yield from _program("Lua", _link(context, lua))
    yield from _program("Lua with a profile", _link(context, profiled))
    yield from _program("CaDiCaL", _link(context, cadical))
    yield from _hexyl(context, hexyl)
    for project in firmware:
        level = project.name.removeprefix("lua-firmware")
        yield _size(f"Lua for a Cortex-M4 at {level}, code size", _link(context, project))


def _link(context: Context, project: Project) -> list[Path]:
    """The unsplit output, then the partitioned one."""
    lld, relto = context.lld(), context.relto(PARTITIONS)
    lld.link(project)
    _require_tail(relto.link(project))
    if "-pie" in project.arguments:
        require_same_exports(lld, relto)
    return [lld.output, relto.output]


def _hexyl(context: Context, crate: Crate) -> Iterator[Row]:
    unsplit, split = context.relto(RELTO_PARTITIONS="off"), context.relto()
    rust.build(crate, unsplit)
    _require_tail(rust.build(crate, split))
    arguments = ["--color=always", "--length=300000", str(unsplit.output)]
    yield from _program("hexyl", [unsplit.output, split.output], arguments)
    crate.build({})
    outputs = [crate.program, split.output]
    yield from _program("hexyl, against plain Cargo", outputs, arguments, "% change")


def _require_tail(link: ReltoLink) -> None:
    if link.report["jobs"] < 2 or "tail_off" in link.report:
        raise BenchError(f"the optimiser's tail did not run in partitions: {link.report}")


def _program(
    name: str, outputs: Sequence[Path], arguments: Sequence[str] = (), unit: str = UNIT
) -> Iterator[Figure]:
    yield _size(f"{name}, code size", outputs, unit=unit)
    (wanted, before), (printed, after) = (_execute(each, arguments) for each in outputs)
    if printed != wanted:
        raise BenchError(f"{outputs[0]} and {outputs[1]} behave differently")
    detail = f"{before:,}, then {after:,}"
    yield Figure(f"Partitioned {name}, instructions executed", growth(before, after), unit, detail)


def _size(label: str, outputs: Sequence[Path], prefix: str = ".text", unit: str = UNIT) -> Figure:
    before, after = (section_bytes(each, prefix) for each in outputs)
    detail = f"{before:,} bytes, then {after:,}"
    return Figure(f"Partitioned {label}", growth(before, after), unit, detail)


def _execute(program: Path, arguments: Sequence[str]) -> tuple[str, int]:
    """What it prints, and the instructions of its whole process."""
    copy, log = program.with_name("counted"), program.with_name("cachegrind.out")
    # Older releases of valgrind give up on clang's DWARF 5.
    run(["llvm-objcopy", "--strip-debug", program, copy])
    counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={log}"]
    printed = run([*counter, "./counted", *arguments], program.parent)
    (count,) = re.findall(r"^summary: (\d+)", log.read_text(), re.MULTILINE)
    return printed, int(count)
