"""What is seen of one link, and how two such outcomes differ."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto
from itertools import zip_longest

from . import elf
from .commands import OUTPUT
from .config import Config
from .process import Result
from .steps import Step

ONE_ADDRESS = re.compile(rb"one address \d+\.")
# A copy relocation makes the run-time's tables look defined.
IMPORTED = re.compile(r"\(undefined|^_ZTVN10__cxxabiv1")


class Promise(Enum):
    """What a link must share with lld's."""

    BYTES = auto()
    PARTITIONED = auto()
    TYPE_TESTS_LOWERED = auto()
    """Partitioned, and the tail has seen past the type tests, so it may need fewer imports."""
    INEXACT = auto()

    @staticmethod
    def of(step: Step, config: Config) -> "Promise":
        if "inexact" in config and not step.is_exact:
            return Promise.INEXACT
        if "partitions" not in config:
            return Promise.BYTES
        has_type_tests = config.tags & {"cfi", "devirtualise"}
        return Promise.TYPE_TESTS_LOWERED if has_type_tests else Promise.PARTITIONED


@dataclass(frozen=True)
class Outcome:
    link: Result
    files: dict[str, bytes]
    run: Result | None


@dataclass(frozen=True)
class Difference:
    kind: str
    """Shrinking keeps this, so that one fault does not turn into another."""
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


def difference(expected: Outcome, got: Outcome, promise: Promise) -> Difference | None:
    if expected.link.code != got.link.code:
        message = (got.link.printed or expected.link.printed).partition("\n")[0]
        return Difference("exit code", f"{got.link.code}, not {expected.link.code}: {message}")
    if expected.link.code:
        return None
    if OUTPUT not in got.files:
        return Difference("files", "there is no output")
    is_split = promise is not Promise.BYTES
    found = in_behaviour(expected, got, promise) if is_split else in_bytes(expected, got)
    return found or in_lines("messages", messages(expected, is_split), messages(got, is_split))


def in_bytes(expected: Outcome, got: Outcome) -> Difference | None:
    if expected.files.keys() != got.files.keys():
        return Difference("files", " ".join(sorted(expected.files.keys() ^ got.files.keys())))
    for name, content in expected.files.items():
        if content != got.files[name]:
            return Difference("bytes", f"{name} differs {where(content, got.files[name])}")
    return None


def where(one: bytes, other: bytes) -> str:
    if one.startswith(elf.MAGIC):
        return f"in {' '.join(elf.differing_sections(one, other))}"
    first = next(n for n, (a, b) in enumerate(zip_longest(one, other)) if a != b)
    return f"from byte {first} on"


def in_behaviour(expected: Outcome, got: Outcome, promise: Promise) -> Difference | None:
    if expected.run and got.run:
        want, have = ([*r.printed.splitlines(), f"exit {r.code}"] for r in (expected.run, got.run))
        if found := in_lines("behaviour", want, have):
            return found
    theirs, ours = expected.files[OUTPUT], got.files[OUTPUT]
    wanted, symbols = elf.dynamic_symbols(theirs), elf.dynamic_symbols(ours)
    if promise is Promise.INEXACT:
        # Which others are needed depends on what was inlined.
        wanted, symbols = (
            {s for s in each if elf.STRONG_FUNCTION in s} for each in (wanted, symbols)
        )
    elif promise is Promise.TYPE_TESTS_LOWERED:
        wanted = {s for s in wanted if s in symbols or not IMPORTED.search(s)}
    if wanted != symbols:
        changes = [*(f"-{s}" for s in wanted - symbols), *(f"+{s}" for s in symbols - wanted)]
        return Difference("dynamic symbols", " ".join(sorted(changes)))
    # This stands in for running the program where the target is not the host.
    for text in copies(ours) - copies(theirs):
        if copies(ours)[text] > 1:
            return Difference("copies", f"{text.decode()!r} has several addresses")
    return None


def copies(file: bytes) -> Counter[bytes]:
    loaded = (content for name, content in elf.sections(file) if not name.startswith(".debug"))
    return Counter(text for content in loaded for text in ONE_ADDRESS.findall(content))


def messages(outcome: Outcome, is_split: bool) -> list[str]:
    lines = outcome.link.printed.splitlines()
    # Partitions are compiled in another order, and relto may say why it made none.
    return sorted({line for line in lines if not line.startswith("relto:")}) if is_split else lines


def in_lines(kind: str, expected: list[str], got: list[str]) -> Difference | None:
    for number, (want, have) in enumerate(zip_longest(expected, got), 1):
        if want != have:
            return Difference(kind, f"line {number} is {have!r}, not {want!r}")
    return None
