"""`cargo build --release` of a program with LTO: plain, and under `relto run`."""

import shutil
from collections.abc import Iterator, Mapping
from statistics import mean

from bench.context import Context
from bench.linkers import Relto, ReltoLink, require_same_bytes
from bench.partitioned import regenerated
from bench.process import BenchError, Usage, run, say
from bench.projects.rust import Crate
from bench.rows import Figure, Row, Timing, total


def build(crate: Crate, relto: Relto) -> ReltoLink:
    """The program is then `relto.output`."""

    def wrapped(settings: Mapping[str, str]) -> Usage:
        return crate.build(settings, [relto.binary, "run", "--"])

    link = relto.reported(wrapped)
    shutil.copy(crate.program, relto.output)
    return link


def edits(context: Context, *crates: Crate) -> Iterator[Row]:
    for crate in crates:
        yield from _series(context, crate)


def _series(context: Context, crate: Crate) -> Iterator[Row]:
    relto, count = context.relto(), min(crate.edits, context.edits or crate.edits)
    cold = build(crate, relto)
    plain, ours = [], []
    for step in range(1, count + 1):
        crate.apply(step)
        plain.append(crate.build({}))
        wanted = run([crate.program, "--help"])
        ours.append(build(crate, relto))
        if run([crate.program, "--help"]) != wanted:
            raise BenchError(f"{relto.output} does not print what plain Cargo's program does")
        times = f"Cargo took {plain[-1].seconds:.1f} s, and with relto {ours[-1].seconds:.1f} s"
        say(f"{crate.name}, edit {step}: {times}")

    uncached = context.relto()
    build(crate, uncached)
    require_same_bytes(relto, uncached)

    kind = "thin" if crate.is_thin else "fat"
    label = f"Rust {kind} LTO, {crate.name}, against plain Cargo"
    rebuild = total(plain).times(1 / count)
    yield Timing(f"edits-{crate.name}", f"{label}, {count} edits", total(plain), total(ours))
    yield Timing(f"cold-{crate.name}", f"{label}, relto's cache empty", rebuild, total([cold]))
    label = f"Rust {kind} LTO, {crate.name}, {count} edits"
    shares = [regenerated(link) for link in ours]
    yield Figure(f"{label}, mean code regenerated", mean(shares), "%", f"most {max(shares):.1f}%")
    seconds = total(ours).seconds
    linking = sum(link.report["seconds"] for link in ours)
    head = sum(link.report["phases"].get("optimise", 0) for link in ours)
    detail = f"the optimiser's head takes {100 * head / seconds:.0f}%" if head else ""
    yield Figure(f"{label}, rustc", 100 * (1 - linking / seconds), "% of the build", detail)
