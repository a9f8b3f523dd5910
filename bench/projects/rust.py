"""Two Rust programs with fat LTO. Each has three edits: a constant, a branch and a message."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench.crates import fetch
from bench.files import fresh_folder, read_source, write_source
from bench.process import Command, Usage, measure, run, say
from bench.recipe import replace_once

MAIN = "src/main.rs"


@dataclass(frozen=True)
class Crate:
    """Each change is to `MAIN`, as its old text and its new."""

    name: str
    package: str
    version: str
    changes: Sequence[tuple[str, str]]
    folder: Path = Path()
    is_thin: bool = False  # Whether it gets `lto = "thin"`, and Cargo's usual 16 codegen units.

    @property
    def edits(self) -> int:
        return len(self.changes)

    @property
    def program(self) -> Path:
        """As the last build left it."""
        return self.folder / "target" / "release" / self.name

    def prepare(self, work: Path) -> "Crate":
        """Returns the crate before any edit, with its dependencies built."""
        crate = replace(self, folder=work / "projects" / (self.name + "-thin" * self.is_thin))
        folder = crate.folder
        stamp, wanted = folder / "prepared", repr(self) + run(["rustc", "-vV"])
        if not stamp.exists() or stamp.read_text() != wanted:
            say(f"Compiling {self.name}")
            source = fetch(self.package, self.version)
            shutil.copytree(source, fresh_folder(folder), dirs_exist_ok=True)
            shutil.copyfile(folder / MAIN, folder / "main.rs.orig")
            with (folder / "Cargo.toml").open("a") as manifest:
                manifest.write("\n[workspace]\n")
            crate.build({})
            stamp.write_text(wanted)
        shutil.copyfile(folder / "main.rs.orig", folder / MAIN)
        return crate

    def apply(self, step: int) -> None:
        main = self.folder / MAIN
        write_source(main, replace_once(read_source(main), *self.changes[step - 1]))

    def build(self, settings: Mapping[str, str], launcher: Command = ()) -> Usage:
        """Rebuilds the program's own crate."""
        (self.folder / MAIN).touch()
        command = [*launcher, "cargo", "build", "--release", "--locked", "--target-dir=target"]
        if self.is_thin:
            command.append('--config=profile.release.lto="thin"')
            command.append("--config=profile.release.codegen-units=16")
        return measure(command, self.folder, {"RUSTC_WRAPPER": "", "RUSTFLAGS": "", **settings})


HEXYL = Crate(
    "hexyl",
    "hexyl",
    "0.17.0",
    [
        ('const HEX_PREFIX: &str = "0x";', 'const HEX_PREFIX: &str = "0X";'),
        (
            "if let Err(err) = result {",
            "if let (Err(err), true) = (result, std::env::args().count() < 99) {",
        ),
        ('eprintln!("Error: {err:?}");', 'eprintln!("Error: {err}: {}", err.root_cause());'),
    ],
)
HEXYL_THIN = replace(HEXYL, is_thin=True)
FD = Crate(
    "fd",
    "fd-find",
    "10.5.0",
    [
        ("ow=0:or=0;38;5;16;", "ow=0:or=0;38;5;17;"),
        ("if search_paths.is_empty() {", "if search_paths.is_empty() || search_paths.len() > 99 {"),
        (
            'print_error(format!("{err:#}"));',
            'print_error(format!("{err}: {}", err.root_cause()));',
        ),
    ],
)
