"""Measures relto against lld, and fails if their outputs differ. See docs/benchmark.md."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from bench import releases, results, table
from bench.cli import absolute, new_parser, run_main
from bench.context import Context
from bench.files import ROOT, fresh_folder
from bench.linkers import build_relto
from bench.publish import publish
from bench.suites import SUITES

COUNTS = {
    "edits": "end each edit series after N edits",
    "repeats": "the most runs of each short link (default: %(default)s)",
    "cold_repeats": "the fewest runs of each cold ThinLTO link (default: %(default)s)",
    "samples": "steps of the Full LTO series at which lld is timed (default: %(default)s)",
}


def main(options: Namespace) -> None:
    if options.prepare:
        for name in options.suites or SUITES:
            with releases.on_path(SUITES[name].release):
                SUITES[name].prepare(options.work)
    elif options.suites or not options.publish:
        _measure(options)
    if options.publish:
        publish(results.load(options.results), ROOT / "docs")


def _measure(options: Namespace) -> None:
    counts = {name: getattr(options, name) for name in COUNTS}
    context = Context(options.work, options.relto or build_relto(), **counts)
    for name in options.suites or SUITES:
        suite = SUITES[name]
        with releases.on_path(suite.release):
            projects = suite.prepare(context.work)
            fresh_folder(context.scratch)
            result = results.result_of(name, list(suite.measure(context, *projects)), context)
        timings = [(name, row) for row in result.timings]
        figures = [(name, row) for row in result.figures]
        print(f"\n{table.both(timings, figures)}\n", flush=True)
        results.store(options.results, name, result)


def _parser() -> ArgumentParser:
    parser = new_parser("bench", __doc__)
    add = parser.add_argument
    add("suites", nargs="*", type=_suite, metavar="SUITE", help=f"default: {', '.join(SUITES)}")
    add("--prepare", action="store_true", help="download and compile, but link nothing")
    add("--publish", action="store_true", help="write the stored results to docs/")
    add(
        "--results",
        type=absolute,
        default=ROOT / "bench/results.json",
        metavar="FILE",
        help="where figures are stored (default: bench/results.json)",
    )
    for name, text in COUNTS.items():
        option = f"--{name.replace('_', '-')}"
        add(option, type=_count, default=getattr(Context, name), metavar="N", help=text)
    return parser


def _suite(text: str) -> str:
    if text not in SUITES:
        raise ArgumentTypeError(f"'{text}' is not one of {', '.join(SUITES)}")
    return text


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise ArgumentTypeError(f"'{text}' is not a positive number")
    return int(text)


if __name__ == "__main__":
    run_main(main, _parser())
