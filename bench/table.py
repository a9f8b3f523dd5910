"""Formats rows as a Markdown table."""

from collections.abc import Iterable

from bench.rows import Row, number

HEADER = "| Link | Measured | Goal | Met | Detail |\n|---|---|---|---|---|"


def line(row: Row) -> str:
    goal = f"{row.goal[0]} {row.goal[1]:g}" if row.goal else ""
    met = "" if row.goal is None else "yes" if row.met else "**no**"
    return f"| {row.label} | {_value(row)}{row.unit} | {goal} | {met} | {row.detail} |"


def table(rows: Iterable[Row]) -> str:
    return "\n".join([HEADER, *map(line, rows)])


def _value(row: Row) -> str:
    """Shows more digits for a figure that would be rounded to its goal."""
    if row.goal and row.value != row.goal[1] and number(row.value) == number(row.goal[1]):
        return f"{row.value:.5g}"
    return number(row.value)
