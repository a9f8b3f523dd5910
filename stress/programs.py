"""The programs to link: tiny libraries whose modules each have a few versions."""

import random
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

VERSIONS = 3

# `@` is the version. `small` is imported, and drags in a static and a string, so an edit to `a`
# that leaves it alone tests late binding. `b`'s edits reach its importer.
SOURCES = {
    "a": """__attribute__((noinline)) static int inner(int x) { return x * 7 + @; }
            const char *name(void) { return @ ? "version @" : 0; }
            int small(int x) { return inner(x) + "text"[x & 3]; }""",
    "b": "int small(int); int twice(int x) { return small(x) * (2 + @); }",
    "c": "int small(int), twice(int); int top(int x) { return small(x + @) - twice(x); }",
}

FLAGS = {
    "thin": ["-flto=thin"],
    "debug": ["-flto=thin", "-g"],
    "archive": ["-flto=thin"],
    "full": ["-flto=full"],
}


@dataclass(frozen=True)
class Program:
    kind: str
    versions: tuple[int, ...]

    @staticmethod
    def pick(dice: random.Random) -> "Program":
        return Program(dice.choice(list(FLAGS)), tuple(dice.randrange(VERSIONS) for _ in SOURCES))

    def edited(self, dice: random.Random) -> "Program":
        versions = list(self.versions)
        versions[dice.randrange(len(versions))] = dice.randrange(VERSIONS)
        return Program(self.kind, tuple(versions))

    def arguments(self) -> list[str]:
        inputs = ["c.o", "lib.a"] if self.kind == "archive" else ["a.o", "b.o", "c.o"]
        return ["-shared", "-Bsymbolic", *inputs, "-o", "out"]

    def write(self, folder: Path) -> None:
        for name, version in zip(SOURCES, self.versions, strict=True):
            (folder / f"{name}.o").write_bytes(compiled(name, version, *FLAGS[self.kind]))
        if self.kind == "archive":
            (folder / "lib.a").write_bytes(archived(self.versions[0], self.versions[1]))


def product(command: list[str], files: dict[str, bytes]) -> bytes:
    """What a command writes to `out`, in a folder with these files."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, content in files.items():
            (folder / file).write_bytes(content)
        subprocess.run(command, cwd=folder, check=True)
        return (folder / "out").read_bytes()


@cache
def compiled(name: str, version: int, *flags: str) -> bytes:
    source = SOURCES[name].replace("@", str(version)).encode()
    command = ["clang", "-O2", "-fPIC", "-fdebug-compilation-dir=.", *flags, "-c", f"{name}.c"]
    return product([*command, "-o", "out"], {f"{name}.c": source})


@cache
def archived(a: int, b: int) -> bytes:
    flags = FLAGS["archive"]
    members = {"a.o": compiled("a", a, *flags), "b.o": compiled("b", b, *flags)}
    return product(["llvm-ar", "rc", "out", *members], members)


@cache
def reference(program: Program) -> bytes:
    """Plain lld's output."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program.write(folder)
        subprocess.run(["ld.lld", *program.arguments()], cwd=folder, check=True)
        return (folder / "out").read_bytes()
