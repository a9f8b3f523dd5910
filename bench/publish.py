"""Writes the stored results into the benchmark's page, and draws its chart."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from bench import chart
from bench.process import BenchError
from bench.results import Result
from bench.suites import SUITES
from bench.table import table

START, END = "<!-- results:start -->", "<!-- results:end -->"

# How many of each suite's leading time comparisons the chart shows. Those of `thin` include the
# links in which relto has nothing to gain.
CHARTED = {"thin": 3, "thin-debug": 1, "highs": 1, "full": 1, "amdgpu": 1, "shared-cache": 1}


def publish(stored: Mapping[str, Result], docs: Path) -> None:
    results = {suite: stored[suite] for suite in SUITES if suite in stored}
    if not results:
        raise BenchError("there are no results to publish: run a suite first")
    page = docs / "benchmark.md"
    before, _, rest = page.read_text().partition(START)
    _, end, after = rest.partition(END)
    if not end:
        raise BenchError(f"{page} lacks the markers {START} and {END}")
    rows = (row for result in results.values() for row in result.rows)
    page.write_text(f"{before}{START}\n\n{table(rows)}\n\n{_origins(results)}\n\n{END}{after}")

    hardware = "; ".join(sorted({results[each].hardware for each in CHARTED if each in results}))
    (docs / "benchmark.svg").write_text(chart.draw(list(_charted(results)), hardware))


def _origins(results: Mapping[str, Result]) -> str:
    """Says which commands gave the figures, and where."""
    commands: dict[str, list[str]] = {}
    for result in results.values():
        origin = f"Measured on {result.date}, on {result.hardware}, with {result.versions}"
        commands.setdefault(origin, []).append(f"`{result.command}`")
    return "\n\n".join(f"{origin}: {', '.join(each)}." for origin, each in commands.items())


def _charted(results: Mapping[str, Result]) -> Iterator[tuple[str, float, float]]:
    for suite, result in results.items():
        times = [(row.label, *row.seconds) for row in result.rows if row.seconds]
        yield from times[: CHARTED.get(suite, 0)]
