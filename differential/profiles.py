"""Makes up a profile that fits a program. It then goes stale with each edit, as real ones do."""

import re
from collections.abc import Iterable
from random import Random

from .render import Sources

COUNTS = (0, 0, 1, 40, 1000, 100_000, 100_000)
NAME = re.compile(r'^(@\S*__profn_\S+) = .* c"(.*)"', re.MULTILINE)
COUNTER = re.compile(r"instrprof\.increment\S*\(ptr (\S+), i64 (-?\d+), i32 (\d+)")
INDIRECT_CALL = re.compile(
    r"instrprof\.value\.profile\(ptr (\S+), i64 \S+ i64 \S+ i32 0, i32 (\d+)"
)


def sampled(sources: Sources, random: Random) -> str:
    """Some calls were inlined when it was taken, so the profile's loader inlines them again."""
    lines = ["entry:1000:10", " 1: 10"]
    for _, each in sources.by_id.values():
        if not each.kind.has_body:
            continue
        count = random.choice(COUNTS)
        lines += [f"{sources.names[each.id]}:{count * 9}:{count}", f" 0: {count}"]
        for offset, term in enumerate(each.terms, 1):
            callee = sources.names.get(term.target or 0)
            if callee and random.random() < 0.5:
                lines += [f" {offset}: {callee}:{count * 2}", f"  0: {count}", f"  1: {count}"]
            else:
                lines.append(f" {offset}: {count}" + f" {callee}:{count}" * bool(callee))
    return "\n".join(lines) + "\n"


def instrumented(listings: Iterable[str], random: Random) -> str:
    """From each module's IR just after instrumentation, so no program has to run."""
    shapes: dict[str, tuple[int, int, int]] = {}
    for listing in listings:
        names = dict(NAME.findall(listing))
        calls = set(INDIRECT_CALL.findall(listing))
        for symbol, checksum, counters in COUNTER.findall(listing):
            sites = sum(caller == symbol for caller, _ in calls)
            shapes[names[symbol]] = int(checksum) % 2**64, int(counters), sites
    if not shapes:
        raise OSError("clang listed no counters, so a profile would be empty")
    lines: list[object] = [":ir"]
    for name, (checksum, counters, sites) in shapes.items():
        lines += [name, checksum, counters, *random.choices(COUNTS, k=counters)]
        if sites:
            lines += [1, 0, sites]
            for target in random.choices(list(shapes), k=sites):
                lines += [1, f"{target}:{max(COUNTS)}"]
        lines.append("")
    return "\n".join(map(str, lines)) + "\n"
