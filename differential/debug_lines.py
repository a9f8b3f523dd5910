"""Checks that an output's debug information has the lines of today's sources.

An inexact link may inline otherwise than lld, so the two cannot be compared row by row. Instead
each row and inlined call must be at the start of a token, and each function or variable on a line
that has its name. What lld's own output has too is no fault.

A saved case runs this as a program: OUTPUT EXPECTED SOURCE_FOLDER.
"""

import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from .lines import numbered

DUMP = ("llvm-dwarfdump", "--debug-info", "--debug-line")
SUFFIXES = (".c", ".cc", ".h")
FILE = re.compile(r'file_names\[ *(\d+)\]:\n +name: "(?:.*/)?(.*)"')
ROW = re.compile(r"^0x[0-9a-f]+ +([1-9]\d*) +(\d+) +(\d+) ", re.MULTILINE)
CALL = re.compile(
    r'call_file\t\("(?:.*/)?(.*)"\)\n.*call_line\t\(([1-9]\d*)\)(?:\n.*call_column\t\((\d+)\))?'
)
DECLARATION = re.compile(
    r"DW_TAG_(?:subprogram|variable|formal_parameter)\n(?:.+\n)*?"
    r'.*DW_AT_name\t\("([a-z]\w*)"\)\n(?:.+\n)*?'
    r'.*decl_file\t\("(?:.*/)?(.*)"\)\n.*decl_line\t\(([1-9]\d*)\)'
)
TOKEN_START = re.compile(r"\b\w|[^\w\s]")


class Place(NamedTuple):
    file: str
    line: int
    column: int = 0
    name: str = ""

    def __str__(self) -> str:
        return f"{self.name or 'code'} is not at {self.file}:{self.line}:{self.column}"

    def fits(self, text: str) -> bool:
        if self.column:
            return bool(TOKEN_START.match(text, self.column - 1))
        return self.name in text and not text.startswith("//")


def places(dump: str) -> Iterator[Place]:
    info, *tables = dump.split("\ndebug_line[")
    # A method's declaration may come from an import that was not used, and then keeps its old line.
    entries = (entry for entry in info.split("\n\n") if "DW_AT_declaration" not in entry)
    for name, file, line in DECLARATION.findall("\n\n".join(entries)):
        yield Place(file, int(line), name=name)
    for file, line, column in CALL.findall(info):
        yield Place(file, int(line), int(column or 0))
    for table in tables:
        files = dict(FILE.findall(table))
        for line, column, file in set(ROW.findall(table)):
            yield Place(files.get(file, ""), int(line), int(column))


def stale(dump: str, expected: Callable[[], str], sources: Mapping[str, str]) -> Place | None:
    """`expected` dumps lld's output, which is seldom needed."""
    texts = defaultdict(list)
    for name, source in sources.items():
        if name.endswith(SUFFIXES):
            for file, number, text in numbered(name, source):
                texts[file, number].append(text)
    files = {file for file, _ in texts}
    wrong = {
        place
        for place in places(dump)
        if place.file in files and not any(map(place.fits, texts[place.file, place.line]))
    }
    return min(wrong - set(places(expected())), default=None) if wrong else None


def main(output: str, expected: str, folder: str) -> str | None:
    def dump(file: str) -> str:
        return subprocess.check_output([*DUMP, file], text=True)

    sources = {file.name: file.read_text() for file in Path(folder).iterdir()}
    found = stale(dump(output), lambda: dump(expected), sources)
    return f"lines: {found}" if found else None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
