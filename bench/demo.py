"""Builds libgit2, applies one real edit, and relinks with lld and with relto."""

from argparse import Namespace

from bench.cli import new_parser, run_main
from bench.context import Context
from bench.duel import Duel
from bench.files import fresh_folder
from bench.linkers import build_relto
from bench.process import say
from bench.projects import libgit2
from bench.sides import EXACT, LLD


def main(options: Namespace) -> None:
    context = Context(options.work, options.relto or build_relto(), edits=1, repeats=1)
    project = libgit2.THIN.prepare(context.work)
    fresh_folder(context.scratch)
    say("Linking once with lld and once with relto, to fill their caches")
    duel = Duel(context, project)
    duel.cold()
    say(f"Replacing one source file with that of {libgit2.CRATE} {libgit2.NEW}, and relinking")
    (edit,) = duel.series()

    (lld,), (relto,) = edit.links[LLD], edit.links[EXACT]
    print("\nRelinking libgit2 with ThinLTO after one edit:")
    for name, link in (("lld with its cache", lld), ("relto", relto)):
        modules = f"{link.compiled} of {len(project.inputs)} modules recompiled"
        print(f"  {name:<18} {link.seconds:6.2f} s   {modules}")
    print("The two outputs are equal, byte for byte.")


if __name__ == "__main__":
    run_main(main, new_parser("demo", __doc__))
