"""Runs several builders at once, and prints what happened in one line."""

import argparse
import json
import os
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .builder import Builder

CACHE_SIZE = "200KiB"
TIDYING_SECONDS = 60


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/stress", description=__doc__)
    parser.add_argument("relto", type=Path, help="the relto binary")
    parser.add_argument("--links", type=int, default=1000, help="links that are left to finish")
    parser.add_argument("--builders", type=int, default=4, help="links at once")
    parser.add_argument("--seed", type=int, default=1, help="fixes edits and faults, not timing")
    return parser.parse_args()


def environment(root: Path) -> dict[str, str]:
    (root / "tmp").mkdir()
    (root / "run").mkdir()
    return {
        "PATH": os.environ["PATH"],
        "TMPDIR": str(root / "tmp"),
        "XDG_RUNTIME_DIR": str(root / "run"),
        "XDG_CONFIG_HOME": str(root / "config"),
        "RELTO_CACHE_DIR": str(root / "cache"),
        "RELTO_MAX_SIZE": CACHE_SIZE,
        "RELTO_REPORT": str(root / "report"),
    }


def litter(root: Path) -> list[Path]:
    """What is still lying about once the clean-up processes have had time.

    A draft of the output is left out: an lld that gets SIGKILL cannot remove it.
    """
    deadline = time.monotonic() + TIDYING_SECONDS
    while True:
        found = [*root.glob("tmp/*"), *root.glob("cache/v1/tmp/*")]
        for file in root.glob("builder*/*"):
            if file.name not in ("a.o", "b.o", "c.o", "lib.a", "out") and ".tmp" not in file.name:
                found.append(file)
        if not found or time.monotonic() > deadline:
            return found
        time.sleep(0.1)


def main() -> int:
    chosen, start = options(), time.monotonic()
    if not os.access(chosen.relto, os.X_OK):
        sys.exit(f"{chosen.relto} is not a program; build it with `cargo build --release`")
    # A shell starts background commands with SIGINT ignored, which links would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    root = Path(tempfile.mkdtemp(prefix="relto-stress-"))
    shared = environment(root)
    builders = [
        Builder(chosen.relto.absolute(), root / f"builder{n}", shared, f"{chosen.seed}/{n}")
        for n in range(chosen.builders)
    ]
    with ThreadPoolExecutor(len(builders)) as pool:
        shares = [len(range(n, chosen.links, len(builders))) for n in range(len(builders))]
        list(pool.map(Builder.run, builders, shares))

    counts = sum((builder.counts for builder in builders), Counter[str]())
    faults = [fault for builder in builders for fault in builder.faults]
    faults += [f"left behind: {path}" for path in litter(root)]
    reports = [json.loads(line) for line in (root / "report").read_text().splitlines()]
    reasons = [report["reason"] for report in reports if report["mode"] == "passthrough"]
    print(
        f"seed {chosen.seed}: {counts['compared']} links compared, {counts['wrong']} wrong, "
        f"{len(reasons)} passed to plain lld; {counts['killed']} killed, "
        f"{counts['damaged']} entries damaged, {counts['prunings']} cache commands; "
        f"{sum(report['hits'] for report in reports)} hits, "
        f"{sum(report['compiled'] for report in reports)} compiled; "
        f"{time.monotonic() - start:.0f} s"
    )
    for reason, count in Counter(reasons).most_common():
        print(f"{count} passed on: {reason}", file=sys.stderr)
    if faults:
        print(*faults, f"The files are kept in {root}", sep="\n", file=sys.stderr)
        return 1
    shutil.rmtree(root)
    return 0


sys.exit(main())
