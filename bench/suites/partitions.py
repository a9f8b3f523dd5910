"""Links with partitions, against lld with a partition for each core, and with none."""

from collections.abc import Iterator
from statistics import mean, median

from bench.context import Context
from bench.linkers import require_same_exports
from bench.memory import Peak, largest_peak_of
from bench.partitioned import PARTITIONS, Rival, Series, evenly_spaced, regenerated, run_series
from bench.process import CORES
from bench.project import Project
from bench.rows import Figure, Row, Timing, memory_ratio, number, total, typical

ONE_PER_CORE = (f"--lto-partitions={CORES}",)
UNSPLIT = "against lld without partitions"


def libgit2(context: Context, project: Project) -> Iterator[Row]:
    edits = context.series_length(project)
    steps = evenly_spaced(edits, context.samples)
    unsplit, split = Rival(context.lld(), steps), Rival(context.lld(ONE_PER_CORE), steps)
    series = run_series(context, project, [unsplit, split], context.repeats)

    # lld redoes all its work in every link, so one figure stands for each.
    program, lld = "Full LTO, libgit2", typical(split.links)
    label, ours = f"{program}, {edits} real edits", total(series.edited)
    yield Timing("edits", label, lld.times(edits), ours)
    yield Timing("edits-unsplit", f"{label}, {UNSPLIT}", typical(unsplit.links).times(edits), ours)
    yield Timing("cold", f"{program}, cold", lld, total([series.cold]))
    yield Timing("unchanged", f"{program}, nothing changed", lld, typical(series.unchanged))
    yield from _shares(label, series)
    yield _memory(program, unsplit, series)


def libgit2_debug(context: Context, project: Project) -> Iterator[Row]:
    edits = context.series_length(project)
    unsplit = Rival(context.lld(), evenly_spaced(edits, context.samples))
    series = run_series(context, project, [unsplit])
    program = "Full LTO, libgit2 with -g"
    label, lld = f"{program}, {edits} real edits", typical(unsplit.links).times(edits)
    yield Timing("edits-unsplit", f"{label}, {UNSPLIT}", lld, total(series.edited))
    yield from _shares(label, series)
    yield _memory(program, unsplit, series)


def amdgpu(context: Context, project: Project) -> Iterator[Row]:
    unsplit, split = Rival(context.lld(), [1]), Rival(context.lld(ONE_PER_CORE), [1])
    (link,) = run_series(context, project, [unsplit, split]).edited
    label = "AMDGPU, one kernel edited"
    yield Timing("edit", label, total(split.links), total([link]))
    yield Timing("edit-unsplit", f"{label}, {UNSPLIT}", total(unsplit.links), total([link]))
    jobs = f"{link.compiled} of {link.report['jobs']} jobs"
    yield Figure(f"{label}, code regenerated", regenerated(link), "%", jobs)


def sqlite(context: Context, project: Project) -> Iterator[Row]:
    lld = Rival(context.lld(), [0, 1])
    series = run_series(context, project, [lld])
    program, (cold, edited) = "ThinLTO with partitions, SQLite", lld.links
    yield Timing("cold", f"{program}, cold", total([cold]), total([series.cold]))
    yield Timing("edit", f"{program}, one function edited", total([edited]), total(series.edited))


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
    yield _growth("Splitting ten times the code, time", seconds[0], seconds[1], "s")
    yield _growth("Splitting ten times the code, peak memory", memory[0], memory[1], "MB")


def _growth(label: str, small: float, large: float, unit: str) -> Figure:
    return Figure(label, large / small, "x", f"{number(small)} {unit}, then {number(large)} {unit}")


def _memory(program: str, unsplit: Rival, series: Series) -> Figure:
    """Of the largest process: relto and its children do not hold the whole program at once."""
    ours = max(link.peak_bytes for link in [series.cold, *series.edited])
    lld = max(link.peak_bytes for link in unsplit.links)
    return memory_ratio(f"{program}, peak memory", lld, ours)


def _shares(label: str, series: Series) -> Iterator[Figure]:
    shares = [regenerated(link) for link in series.edited]
    spread = f"median {number(median(shares))}%, most {number(max(shares))}%"
    detail = f"{spread}; {series.cold.report['jobs']} partitions"
    yield Figure(f"{label}, mean code regenerated", mean(shares), "%", detail)
    # An edit that leaves the bitcode as it was does not run the optimiser.
    optimiser = sum(link.report["phases"].get("optimise", 0) for link in series.edited)
    share = 100 * optimiser / total(series.edited).seconds
    yield Figure(f"{label}, the optimiser's head", share, "% of relto's time")
