"""What the benchmark's and the demo's command lines share."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from bench.files import ROOT
from bench.process import BenchError


def absolute(text: str) -> Path:
    return Path(text).resolve()


def new_parser(name: str, description: str | None) -> ArgumentParser:
    parser = ArgumentParser(prog=f"scripts/{name}", description=description)
    parser.add_argument(
        "--work",
        type=absolute,
        default=ROOT / "target/bench",
        metavar="DIR",
        help="where sources, objects and caches are kept (default: target/bench)",
    )
    parser.add_argument(
        "--relto", type=absolute, metavar="PATH", help="the binary to run (default: build it)"
    )
    return parser


def run_main(main: Callable[[Namespace], None], parser: ArgumentParser) -> None:
    try:
        main(parser.parse_args())
    except (BenchError, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
