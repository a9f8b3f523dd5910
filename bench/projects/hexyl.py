"""The hex viewer hexyl, a Rust program with fat LTO. Its link is a whole `cargo build`."""

import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bench.crates import fetch
from bench.files import fresh_folder, read_source, write_source
from bench.process import Command, Usage, measure, run, say
from bench.project import without_option, write_response_file
from bench.recipe import replace_once

CRATE, VERSION = "hexyl", "0.17.0"

MAIN = "src/main.rs"
OLD, NEW = 'eprintln!("Error: {err:?}");', 'eprintln!("Error: {err}: {}", err.root_cause());'


@dataclass(frozen=True)
class Hexyl:
    """A `Linkable`. Cargo always calls the script `ld`, so every linker gets the same bitcode."""

    folder: Path
    name: str = CRATE
    edits: int = 1

    def reset(self) -> None:
        shutil.copyfile(self.folder / "main.rs.orig", self.folder / MAIN)

    def apply(self, step: int) -> str:
        main = self.folder / MAIN
        write_source(main, replace_once(read_source(main), OLD, NEW))
        return MAIN

    def link(self, linker: Command, output: Path, settings: Mapping[str, str]) -> Usage:
        usage = self.cargo(["build"], f'exec {shlex.join(map(str, linker))} "$@"', settings)
        shutil.copyfile(self.folder / "target" / _host() / "release" / CRATE, output)
        return usage

    def cargo(self, verb: list[str], linker_script: str, settings: Mapping[str, str]) -> Usage:
        """Rebuilds the program's own crate."""
        script = self.folder / "ld"
        script.write_text(f"#!/bin/sh\n{linker_script}\n")
        script.chmod(0o755)
        (self.folder / MAIN).touch()
        flags = ["-Clinker-plugin-lto", "-Clinker=clang", "-Clink-arg=-fuse-ld=lld"]
        flags.append(f"-Clink-arg=--ld-path={script}")
        # With --target, the flags do not reach build scripts and macros.
        options = ["--release", "--locked", f"--target={_host()}", "--target-dir=target"]
        env = {**settings, "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(flags), "RUSTC_WRAPPER": ""}
        return measure(["cargo", verb[0], *options, *verb[1:]], self.folder, env)


def prepare(work: Path) -> Hexyl:
    """Builds the dependencies, and keeps the inputs and arguments of one link without doing it."""
    project = Hexyl(work / "projects" / CRATE)
    folder = project.folder
    stamp, wanted = folder / "prepared", VERSION + run(["rustc", "-vV"])
    if not stamp.exists() or stamp.read_text() != wanted:
        say(f"Compiling {CRATE}")
        shutil.copytree(fetch(CRATE, VERSION), fresh_folder(folder), dirs_exist_ok=True)
        shutil.copyfile(folder / MAIN, folder / "main.rs.orig")
        with (folder / "Cargo.toml").open("a") as manifest:
            manifest.write("\n[workspace]\n")
        record = 'printf "%s\\n" "$@" >arguments; while [ "$1" != -o ]; do shift; done; : >"$2"'
        project.cargo(["rustc", "--bin", CRATE, "--", "-Csave-temps", "-Cstrip=none"], record, {})
        arguments = (folder / "arguments").read_text().splitlines()
        write_response_file(folder, without_option(arguments, "-o"))
        stamp.write_text(wanted)
    project.reset()
    return project


def _host() -> str:
    return run(["rustc", "--print", "host-tuple"]).strip()
