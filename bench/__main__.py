"""Measures relto against lld, and fails if their outputs differ. See docs/benchmark.md."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from bench import releases, results, sides, table
from bench.cli import absolute, new_parser, run_main
from bench.context import Context
from bench.files import ROOT, fresh_folder
from bench.linkers import build_relto
from bench.process import BenchError, say
from bench.publish import publish
from bench.suites import SUITES

SIDES = [side.name for side in sides.ALL]
COUNTS = {
    "edits": "a trial: end each edit series after N edits",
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
    chosen = {name: getattr(options, name) for name in (*COUNTS, "sides", "reuse_cold")}
    context = Context(options.work, options.relto or build_relto(), **chosen)
    if context.is_trial and options.publish:
        raise BenchError("a trial (--edits, --sides or --reuse-cold) cannot be published")
    for name in options.suites or SUITES:
        suite = SUITES[name]
        with releases.on_path(suite.release):
            projects = suite.prepare(context.work)
            fresh_folder(context.scratch)
            result = results.result_of(name, list(suite.measure(context, *projects)), context)
        timings = [(name, row) for row in result.timings]
        figures = [(name, row) for row in result.figures]
        print(f"\n{table.both(timings, figures)}\n", flush=True)
        if context.is_trial:
            say("This was a trial, so its figures are not stored")
        else:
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
    add(
        "--sides",
        type=_sides,
        default=Context.sides,
        metavar="A,B",
        help=f"a trial: in the ThinLTO series, link with only these of {', '.join(SIDES)}",
    )
    add(
        "--reuse-cold",
        action="store_true",
        help="a trial: start each ThinLTO series from the caches of an earlier cold link",
    )
    return parser


def _sides(text: str) -> list[str]:
    names = text.split(",")
    for name in names:
        if name not in SIDES:
            raise ArgumentTypeError(f"'{name}' is not one of {', '.join(SIDES)}")
    return names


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
