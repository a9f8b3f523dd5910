"""SQLite's amalgamation with its shell: one huge module, one large one, and a workload."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.crates import fetch
from bench.files import read_source
from bench.recipe import Edit, Recipe, replace_once

# The body of the SQL function length().
EDITED = "sqlite3_result_int(context, sqlite3_value_bytes(argv[0]));"

WORKLOAD = """
    create table t(id integer primary key, k integer, s text);
    with recursive n(i) as (select 1 union all select i + 1 from n where i < 150000)
        insert into t select i, i * 7919 % 10007, printf('row %x', i * 2654435761) from n;
    create index by_k on t(k);
    create index by_s on t(s);
    select count(*), sum(a.k) from t a join t b on a.k = b.id where a.s like '%a%';
    update t set s = upper(s) where k % 3 = 0;
    select k, count(*), max(s) from t group by k order by 3 desc limit 5;
"""


class Sqlite(Recipe):
    def write_sources(self, src: Path) -> list[str]:
        shutil.copytree(fetch("sqlite3-src", "0.7.1") / "source", src)
        return ["shell.c", "sqlite3.c"]

    def candidates(self, src: Path, sources: Sequence[str]) -> Iterator[Edit]:
        text = read_source(src / "sqlite3.c")
        yield Edit("sqlite3.c", replace_once(text, EDITED, f"if( argc>0 ) {EDITED}"))


def _recipe(name: str, *mode: str, edits: int) -> Recipe:
    return Sqlite(name, ["-O2", *mode, "-w"], ["clang", "-O2", *mode], ["-lm"], edits)


THIN = _recipe("sqlite-thin", "-flto=thin", edits=1)
FULL_DEBUG = _recipe("sqlite-full-debug", "-flto=full", "-g", edits=0)
