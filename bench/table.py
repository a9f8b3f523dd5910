"""Formats rows as Markdown tables. Each row comes with the name of its suite."""

from collections.abc import Sequence

from bench.rows import Figure, Timing, number


def timings(rows: Sequence[tuple[str, Timing]]) -> str:
    lines = [
        (row.label, str(row.lld), str(row.relto), row.ratio, f"`{suite}`") for suite, row in rows
    ]
    return _table(("Link", "lld", "relto", "Ratio", "Suite"), lines)


def figures(rows: Sequence[tuple[str, Figure]]) -> str:
    lines = [
        (row.label, number(row.value) + row.unit, row.detail, f"`{suite}`") for suite, row in rows
    ]
    return _table(("Figure", "Measured", "Detail", "Suite"), lines)


def both(
    timing_rows: Sequence[tuple[str, Timing]], figure_rows: Sequence[tuple[str, Figure]]
) -> str:
    return "\n\n".join(filter(None, [timings(timing_rows), figures(figure_rows)]))


def _table(header: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    """Gives nothing for no lines."""
    if not lines:
        return ""
    head, *body = (f"| {' | '.join(cells)} |" for cells in (header, *lines))
    return "\n".join([head, "|---" * len(header) + "|", *body])
