"""Links randomly edited programs with relto and with plain lld, and shrinks any difference."""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

from bench.linkers import build_relto
from bench.process import BenchError

from .campaign import Campaign
from .config import HOST, draw
from .features import ALL, FLAVOURS, RELEASES, TARGETS
from .toolchain import PACKAGE, Toolchain, releases
from .workspace import Workspace

MEMORY_FOLDER = Path("/dev/shm")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/differential", description=__doc__, epilog=f"Features: {' '.join(ALL)}"
    )
    add, limit = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    limit("--minutes", type=float, default=60, help="how long to run (60)")
    limit("--links", type=int, help="how many links to compare")
    add("--inexact", action="store_true", help="link with RELTO_EXACT=0, and run the programs")
    add("--seed", type=int, default=random.randrange(10**6), help="fixes everything (random)")
    add("--series", type=int, help="run only this series of the seed")
    add("--steps", type=int, default=40, help="the most versions of one program (40)")
    add("--relto", type=Path, help="the binary (a release build of this checkout)")
    add(
        "--llvm",
        action="append",
        default=[],
        type=Path,
        metavar="DIR",
        help="the bin folder of a release to draw; repeat it for more (LLVM 22)",
    )
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="series at once (cores)")
    for name, text in (("--only", "always draw it"), ("--without", "never draw it")):
        add(name, action="append", default=[], choices=ALL, metavar="FEATURE", help=text)
    add("--env", action="append", default=[], metavar="NAME=VALUE", help="a variable for relto")
    add("--failures", type=int, default=10, help="stop after this many (10)")
    add("--shrink-seconds", type=float, default=300, help="for each failure; 0 is off (300)")
    add("--quick", action="store_true", help="stop at the first failure, and do not shrink it")
    add("--out", type=Path, default=PACKAGE.parent / "target/differential", help="for failures")
    add("--verbose", action="store_true", help="print a line for each series")
    options = parser.parse_args()
    if options.quick:
        options.failures, options.shrink_seconds = 1, 0
    if options.jobs < 1 or options.steps < 1:
        parser.error("--jobs and --steps must be at least 1")
    if not all("=" in each for each in options.env):
        parser.error("--env takes NAME=VALUE")
    if options.relto and not (options.relto.is_file() and os.access(options.relto, os.X_OK)):
        parser.error(f"{options.relto} is not a program")
    if options.inexact or "inexact" in options.only:
        options.only += ["inexact", "elf", HOST]
        options.without += [
            each.name for each in (*FLAVOURS, *TARGETS) if each.name not in ("elf", HOST)
        ]
    else:
        options.without.append("inexact")
    options.releases = releases(options.llvm)
    options.without += [each.name for each in RELEASES if each.name not in options.releases]
    try:
        draw(random.Random(0), options.only, options.without)
    except ValueError as error:
        parser.error(str(error))
    return options


def scratch_folder() -> Path | None:
    """In memory, if programs may run from there and the user names no other place."""
    if "TMPDIR" in os.environ or not os.access(MEMORY_FOLDER, os.W_OK):
        return None
    return None if os.statvfs(MEMORY_FOLDER).f_flag & os.ST_NOEXEC else MEMORY_FOLDER


def main() -> int:
    options = parse()
    # So that `timeout` also gets a summary, and leaves no scratch folder.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    relto = (options.relto or build_relto()).absolute()
    variables = dict(each.split("=", 1) for each in options.env)
    with tempfile.TemporaryDirectory(prefix="relto-differential-", dir=scratch_folder()) as root:
        toolchain = Toolchain(Path(root, "tools"), options.releases, "rust" not in options.without)
        campaign = Campaign(options)
        with ThreadPoolExecutor(options.jobs) as pool:
            jobs = [
                pool.submit(
                    campaign.work, Workspace(Path(root, str(n)), toolchain, relto, variables)
                )
                for n in range(options.jobs)
            ]
            try:
                wait(jobs, return_when=FIRST_EXCEPTION)
            except KeyboardInterrupt:
                campaign.interrupted.set()
            campaign.stop.set()
        for job in jobs:
            job.result()
    print(campaign.summary.text(options.seed, campaign.failures))
    if campaign.failures:
        return 1
    is_void = campaign.gave_up or not campaign.compared()
    return 130 if campaign.interrupted.is_set() else 2 if is_void else 0


try:
    sys.exit(main())
except (BenchError, OSError, subprocess.CalledProcessError) as error:
    print(f"scripts/differential: {error}", file=sys.stderr)
    sys.exit(2)
