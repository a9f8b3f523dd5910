"""A synthetic series: a few C files, each edited many times over, one function at a time.

It starts from a project's own objects, and is kept in that project's folder:

    loop/steps/NN/   the one object that edit NN changes
    loop/plan.json   what each edit adds, and to which function
"""

import json
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import cycle
from pathlib import Path

from bench.files import fresh_folder, read_source, write_source
from bench.process import run, say
from bench.project import Project, step_folder
from bench.recipe import Edit, Recipe

FOLDER, SEED, EDITS_PER_FILE = "loop", 1, 10

# A definition, from its name through an opening brace on a line of its own.
FUNCTION = re.compile(r"(\w+)\([^;{}()#]*(?:\([^;{}()#]*\)[^;{}()#]*)*\)\n\{$", re.MULTILINE)
# The optimiser cannot remove them, and the program does what it did. They are used in turn.
STATEMENTS = (
    "\n\t{ volatile int edited = 1; (void)edited; }",
    '\n\tif (getenv("BENCH_TRACE"))\n\t\tfprintf(stderr, "entering %s\\n", __func__);',
)


@dataclass(frozen=True)
class Insertion:
    source: str
    function: str
    offset: int  # In the text before any edit.
    statement: str


@dataclass(frozen=True)
class EditLoop:
    project: Project
    sources: Sequence[str]


def prepare(recipe: Recipe, sources: Sequence[str], work: Path) -> EditLoop:
    project = recipe.prepare(work)
    src, folder = project.folder / "src", project.folder / FOLDER
    plan = [each for source in sources for each in _plan(recipe, src, source)]
    record, stamp = folder / "plan.json", json.dumps(list(map(astuple, plan)), indent=1)
    if not record.exists() or record.read_text() != stamp:
        say(f"Compiling repeated edits of {recipe.name}")
        fresh_folder(folder)
        for step, latest in enumerate(plan, 1):
            so_far = [each for each in plan[:step] if each.source == latest.source]
            edit = Edit(latest.source, _inserted(read_source(src / latest.source), so_far))
            recipe.compile_edit(src, edit, fresh_folder(step_folder(folder, step)))
        record.write_text(stamp)
    return EditLoop(replace(project, edits=len(plan), series=FOLDER), sources)


def _plan(recipe: Recipe, src: Path, source: str) -> Iterator[Insertion]:
    """Every function that is compiled has the same chance, whatever its size or its importers."""
    rng = random.Random(f"{SEED} {source}")
    chosen = rng.sample(_compiled_functions(recipe, src, source), EDITS_PER_FILE)
    for function, statement in zip(chosen, cycle(STATEMENTS)):
        yield replace(function, statement=statement)


def _compiled_functions(recipe: Recipe, src: Path, source: str) -> list[Insertion]:
    """Leaves out those that the preprocessor drops, by marking each and looking for the mark."""
    text = read_source(src / source)
    marks = [
        Insertion(source, match[1], match.end(), f" bench_mark_{match.end()};")
        for match in FUNCTION.finditer(text)
    ]
    marked = (src / source).with_suffix(".marked.c")
    write_source(marked, _inserted(text, marks))
    try:
        preprocessed = run(["clang", *recipe.flags, "-E", marked], src)
    finally:
        marked.unlink()
    return [mark for mark in marks if mark.statement in preprocessed]


def _inserted(text: str, insertions: Sequence[Insertion]) -> str:
    for each in sorted(insertions, key=lambda each: each.offset, reverse=True):
        text = text[: each.offset] + each.statement + text[each.offset :]
    return text
