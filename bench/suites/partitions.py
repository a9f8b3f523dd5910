"""Links with partitions, against plain lld and lld with two partitions."""

from collections.abc import Iterator
from statistics import mean, median

from bench.context import Context
from bench.linkers import require_same_exports
from bench.memory import Peak, largest_peak_of
from bench.partitioned import PARTITIONS, Rival, Series, evenly_spaced, regenerated, run_series
from bench.project import Linkable, Project
from bench.rows import Goal, Row, growth, number, speedup, time_ratio, total, typical

TWO = "against two partitions"


def libgit2(context: Context, project: Project) -> Iterator[Row]:
    edits = context.series_length(project)
    steps = evenly_spaced(edits, context.samples)
    plain, two = Rival(context.lld(), steps), Rival(context.lld(PARTITIONS), steps)
    series = run_series(context, project, [plain, two], context.repeats)

    name = "libgit2 Full LTO"
    label, ours = f"{name}, {edits} edits", total(series.edited)
    yield speedup(label, typical(plain.links).times(edits), ours, ("at least", 1.7))
    yield speedup(f"{label}, {TWO}", typical(two.links).times(edits), ours, ("at least", 1.3))
    yield from _share_rows(label, series, ("at most", 10))
    yield time_ratio(
        f"{name}, cold, {TWO}", typical(two.links), total([series.cold]), ("at most", 1.1)
    )
    unchanged = typical(series.unchanged)
    yield speedup(f"{name}, nothing changed", typical(plain.links), unchanged, ("at least", 20))


def libgit2_debug(context: Context, project: Project) -> Iterator[Row]:
    edits = context.series_length(project)
    series = run_series(context, project, [Rival(context.lld(), [edits])])
    yield from _share_rows(f"libgit2 Full LTO with -g, {edits} edits", series, ("at most", 20))


def amdgpu(context: Context, project: Project) -> Iterator[Row]:
    series, rows = _one_edit(context, project, "AMDGPU, one kernel edited", ("at least", 2))
    yield from rows
    seconds = sum(module["seconds"] for module in series.cold.report["modules"])
    yield Row("AMDGPU, size of the test", seconds, " s of code generation", ("at least", 20))


def rust(context: Context, project: Linkable) -> Iterator[Row]:
    label = f"{project.name} (Rust, fat LTO), cargo build after an edit"
    yield from _one_edit(context, project, label, None)[1]


def sqlite(context: Context, project: Project) -> Iterator[Row]:
    lld = Rival(context.lld(), [0, 1])
    series = run_series(context, project, [lld])
    ours = [series.cold, *series.edited]
    for what, theirs, our in zip(("cold", "one function edited"), lld.links, ours, strict=True):
        yield speedup(f"SQLite ThinLTO, {what}", total([theirs]), total([our]), ("over", 1))


def split_scale(context: Context, small: Project, large: Project) -> Iterator[Row]:
    seconds, memory = [], []
    for project in (small, large):
        lld, relto = context.lld(), context.relto(PARTITIONS)
        lld.link(project)
        with Peak(lambda: largest_peak_of(context.binary), interval=0.02) as peak:
            report = relto.link(project).report
        require_same_exports(lld, relto)
        seconds.append(report["phases"]["split"])
        memory.append(max(peak.bytes, report["peak_bytes"]) / 1e6)
    yield growth("Splitting ten times the code, time", seconds[0], seconds[1], "s")
    yield growth("Splitting ten times the code, peak memory", memory[0], memory[1], "MB")


def _one_edit(
    context: Context, project: Linkable, label: str, goal: Goal | None
) -> tuple[Series, list[Row]]:
    plain, two = Rival(context.lld(), [1]), Rival(context.lld(PARTITIONS), [1])
    series = run_series(context, project, [plain, two])
    (link,) = series.edited
    jobs = f"{link.compiled} of {link.report['jobs']} jobs"
    return series, [
        speedup(label, total(plain.links), total([link]), goal),
        speedup(f"{label}, {TWO}", total(two.links), total([link]), goal),
        Row(f"{label}, code regenerated", regenerated(link), "%", detail=jobs),
    ]


def _share_rows(label: str, series: Series, goal: Goal) -> Iterator[Row]:
    shares = [regenerated(link) for link in series.edited]
    spread = f"median {number(median(shares))}%, most {number(max(shares))}%"
    detail = f"{spread}; {series.cold.report['jobs']} partitions"
    yield Row(f"{label}, mean code regenerated", mean(shares), "%", goal, detail)
    # An edit that leaves the bitcode as it was does not run the optimiser.
    optimiser = sum(link.report["phases"].get("optimise", 0) for link in series.edited)
    share = 100 * optimiser / total(series.edited).seconds
    yield Row(f"{label}, serial optimiser", share, "% of relto's time")
