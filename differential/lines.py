"""Moves source text between lines, and says on which line the compiler sees each part."""

import re
from collections.abc import Iterator

from .model import Gap

# A string or a directive, which must stay whole, or else a place where a line may end.
BREAK = re.compile(r'"(?:\\.|[^"\\])*"|#.*|(\n  |(?<=[;{,+?]) )')
DIRECTIVE = re.compile(r'#line (\d+)(?: "(.*)")?')
MOST_COMMENTS = 9


def filler(count: int) -> str:
    """That many lines without code."""
    comments = min(count // 2, MOST_COMMENTS)
    return "// A remark.\n" * comments + "\n" * (count - comments)


def spaced(text: str, gaps: tuple[Gap, ...]) -> str:
    places = [found for found in BREAK.finditer(text) if found[1]] if gaps else []
    chosen = {gap.place % len(places): gap for gap in gaps if places}
    for index, gap in sorted(chosen.items(), reverse=True):
        start, end = places[index].span()
        # With its old column, the code differs in nothing but its line.
        column = end - text.rfind("\n", 0, end) - 1
        space = "\n" + filler(gap.lines - 1) + " " * column if gap.lines else " "
        text = text[:start] + space + text[end:]
    return text


def numbered(file: str, text: str) -> Iterator[tuple[str, int, str]]:
    """Each line that is not empty, with the file and number that `#line` gives it."""
    shift = 1
    for index, line in enumerate(text.split("\n")):
        if not line:
            continue
        if found := DIRECTIVE.match(line):
            file, shift = found[2] or file, int(found[1]) - index - 1
        else:
            yield file, index + shift, line


def line_after(text: str) -> int:
    *_, (_, number, _) = numbered("", text + "here")
    return number
