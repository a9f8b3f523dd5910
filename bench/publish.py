"""Writes the stored results into the benchmark's page, and draws its chart."""

from collections.abc import Mapping
from pathlib import Path

from bench import chart, table
from bench.process import BenchError
from bench.results import Result
from bench.suites import SUITES

# The timings that a user decides by, as a suite and a name. Those where relto loses belong here.
LEADING = (
    ("thin", "edits"),
    ("thin", "edits-inexact"),
    ("thin-19", "edits"),
    ("thin-debug", "edits"),
    ("thin-debug", "edits-inexact"),
    ("split-dwarf", "edits"),
    ("split-dwarf", "edits-inexact"),
    ("profile", "edits"),
    ("profile", "edits-inexact"),
    ("edit-loop", "edits"),
    ("edit-loop", "edits-inexact"),
    ("openssl", "edits"),
    ("openssl", "edits-inexact"),
    ("highs", "edits"),
    ("highs-debug", "edits"),
    ("highs-debug", "edits-inexact"),
    ("thin", "unchanged"),
    ("openssl", "unchanged"),
    ("scale", "unchanged-5000"),
    ("thin", "no-importers"),
    ("thin", "worst"),
    ("openssl", "worst"),
    ("thin", "cold"),
    ("scale", "cold-5000"),
    ("shared-cache", "cold-http"),
    ("shared-cache", "cold-s3"),
    ("shared-cache", "cold"),
    ("checkouts", "cold"),
    ("full", "edits"),
    ("full", "edits-unsplit"),
    ("full-debug", "edits-unsplit"),
    ("full", "cold"),
    ("amdgpu", "edit"),
    ("rust-thin", "edits-hexyl"),
    ("rust", "edits-hexyl"),
    ("rust", "edits-fd"),
    ("rust", "cold-fd"),
)

# The leading timings that the chart shows.
CHARTED = (
    ("thin", "edits"),
    ("thin-debug", "edits"),
    ("thin-debug", "edits-inexact"),
    ("openssl", "edits"),
    ("thin", "unchanged"),
    ("thin", "cold"),
    ("shared-cache", "cold-http"),
    ("full", "edits"),
    ("full", "cold"),
    ("amdgpu", "edit"),
    ("rust", "edits-fd"),
)


def publish(stored: Mapping[str, Result], docs: Path) -> None:
    results = {suite: stored[suite] for suite in SUITES if suite in stored}
    if not results:
        raise BenchError("there are no results to publish: run a suite first")
    timings = {
        (suite, row.name): (suite, row) for suite, each in results.items() for row in each.timings
    }
    leading = [timings[key] for key in LEADING if key in timings]
    others = [row for key, row in timings.items() if key not in LEADING]
    figures = [(suite, row) for suite, each in results.items() for row in each.figures]

    page = docs / "benchmark.md"
    sections = {
        "leading": table.timings(leading),
        "others": table.both(others, figures),
        "origins": _origins(results),
    }
    _fill(page, sections)

    charted = [timings[key] for key in CHARTED if key in timings]
    hardware = "; ".join(sorted({results[suite].hardware for suite, _ in charted}))
    (docs / "benchmark.svg").write_text(chart.draw([row for _, row in charted], hardware))


def _fill(page: Path, sections: Mapping[str, str]) -> None:
    """Replaces what lies between each section's two markers."""
    text = page.read_text()
    for name, content in sections.items():
        start, end = f"<!-- {name}:start -->", f"<!-- {name}:end -->"
        before, _, rest = text.partition(start)
        _, found, after = rest.partition(end)
        if not found:
            raise BenchError(f"{page} lacks the markers {start} and {end}")
        text = f"{before}{start}\n\n{content}\n\n{end}{after}"
    page.write_text(text)


def _origins(results: Mapping[str, Result]) -> str:
    """Says which commands gave the figures, where and when."""
    setups: dict[str, dict[str, list[str]]] = {}
    for result in results.values():
        dates = setups.setdefault(f"On {result.hardware}, with {result.versions}:", {})
        dates.setdefault(result.date, []).append(f"`{result.command}`")
    paragraphs = []
    for setup, dates in setups.items():
        lines = (f"- {date}: {', '.join(commands)}" for date, commands in sorted(dates.items()))
        paragraphs += [setup, "\n".join(lines)]
    return "\n\n".join(paragraphs)
