"""What partitions do to the linked program: its run time, code size and debug info."""

from collections.abc import Iterator
from statistics import median

from bench.context import Context
from bench.linkers import require_same_exports
from bench.partitioned import PARTITIONS
from bench.process import BenchError, measure, run
from bench.project import Project
from bench.projects.sqlite import WORKLOAD
from bench.rows import Figure, Row, number
from bench.symbols import section_bytes

UNIT = "% of unsplit"


def sqlite(context: Context, project: Project) -> Iterator[Row]:
    lld, relto = context.lld(), context.relto(PARTITIONS)
    lld.link(project)
    relto.link(project)
    require_same_exports(lld, relto)

    commands = [
        [str(each.output), "-init", "/dev/null", ":memory:", WORKLOAD] for each in (lld, relto)
    ]
    if run(commands[0]) != run(commands[1]):
        raise BenchError(f"{lld.output} and {relto.output} answer the workload differently")
    runs = [
        [measure(command, context.scratch).cpu_seconds for command in commands]
        for _ in range(context.repeats)
    ]
    unsplit, split = zip(*runs, strict=True)
    detail = (
        f"best CPU time {number(min(unsplit))} s unsplit, {number(min(split))} s split; "
        f"medians {number(median(unsplit))} s and {number(median(split))} s"
    )
    share = 100 * min(split) / min(unsplit)
    yield Figure("Partitioned SQLite, run time", share, UNIT, detail)

    for what, prefix in (("code size", ".text"), ("debug info", ".debug")):
        before, after = (section_bytes(each.output, prefix) for each in (lld, relto))
        detail = f"{before:,} bytes unsplit, {after:,} split"
        share = 100 * after / before
        yield Figure(f"Partitioned SQLite, {what}", share, UNIT, detail)
