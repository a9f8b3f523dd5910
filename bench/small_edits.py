"""The least that can change in a program, in many versions, so that each link meets a new one.

They are kept in the project's folder:

    small/edited/NN/   the object of a module that nobody imports from, with a function added
    small/added/NN/    the object of one more source file
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.files import fresh_folder, read_source, write_source
from bench.process import BenchError, run, say
from bench.project import Project
from bench.recipe import Edit, Recipe, object_name

VERSIONS = 21


@dataclass(frozen=True)
class SmallEdits:
    project: Project
    edited: list[Path]
    added: list[Path]


def prepare(recipe: Recipe, work: Path) -> SmallEdits:
    project = recipe.prepare(work)
    folder = project.folder / "small"
    if not folder.exists():
        say(f"Compiling small edits of {recipe.name}")
        draft = fresh_folder(project.folder / "small.partial")
        _compile(recipe, project, draft)
        draft.rename(folder)
    edited, added = (sorted(folder.glob(f"{kind}/*/*.o")) for kind in ("edited", "added"))
    return SmallEdits(project, edited, added)


def _compile(recipe: Recipe, project: Project, into: Path) -> None:
    src = project.folder / "src"
    source = _without_importers(recipe, project)
    for version in range(VERSIONS):
        text = read_source(src / source) + _function("bench_edited", version)
        recipe.compile_edit(src, Edit(source, text), fresh_folder(into / f"edited/{version:02}"))
        new = f"added{version}.c"
        write_source(src / new, _function(f"bench_added{version}", version))
        recipe.compile(src, new, fresh_folder(into / f"added/{version:02}"))
        (src / new).unlink()


def _function(name: str, version: int) -> str:
    return f"\nint {name}(int x) {{ return x * {version + 3}; }}\n"


def _without_importers(recipe: Recipe, project: Project) -> str:
    """Of the sources that nobody imports from and the series leaves alone, the median in size."""
    record = recipe.record(project.folder)
    imported = _imported(project)
    sizes = {
        source: (project.folder / name).stat().st_size
        for source in record["sources"]
        if (name := f"obj/{object_name(source)}") not in imported and source not in record["edited"]
    }
    if not sizes:
        raise BenchError(f"every module of {project.name} has an importer")
    return sorted(sizes, key=sizes.__getitem__)[len(sizes) // 2]


def _imported(project: Project) -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--thinlto-index-only", "--thinlto-emit-imports-files"]
        flags.append(f"--thinlto-prefix-replace=;{folder}/")
        run(["ld.lld", *project.arguments, *flags, "-o", f"{folder}/out"], project.folder)
        lists = Path(folder).rglob("*.imports")
        return {name for file in lists for name in file.read_text().splitlines()}
