"""The commands that build a program for ELF. Paths are relative, so a saved case runs anywhere."""

from .config import Config
from .model import Program
from .render import Unit

CLANG = ("clang", "-c", "-w", "-O2", "-flto=thin", "-fPIC", "-nostdinc", "-ffile-compilation-dir=.")
RUSTC = (
    *("rustc", "--edition=2021", "--crate-type=rlib", "--emit=obj", "-Awarnings"),
    *("-Clinker-plugin-lto", "-Cpanic=abort", "-Ccodegen-units=1"),
)
RUNTIME = ("clang", "-c", "-O0", "-fPIC", "-fno-builtin", "runtime.c")
LOADER = ("clang", "-fuse-ld=lld", "loader.c", "-o", "loader")
OUTPUT, ARCHIVE = "out", "lib.a"


def compile_unit(unit: Unit, config: Config) -> list[str]:
    files = [unit.source, "-o", f"{unit.module.name}.o"]
    if unit.module.language == "rs":
        return [*RUSTC, "-Copt-level=2", *config.rust_flags, *unit.module.flags, *files]
    return [*CLANG, *config.compile_flags, *unit.module.flags, *files]


def objects(program: Program, config: Config) -> tuple[list[str], list[str]]:
    """Those named on the command line, and those in the archive."""
    has_archive = bool(config.tags & {"archive", "thin-archive", "start-lib"})
    packed = [m for m in program.units if has_archive and m.is_packed and m.name != "m0"]
    return [f"{m.name}.o" for m in program.units if m not in packed], [
        f"{m.name}.o" for m in packed
    ]


def archive(program: Program, config: Config) -> list[str] | None:
    _, packed = objects(program, config)
    if not packed or "start-lib" in config:
        return None
    return ["llvm-ar", "rcT" if "thin-archive" in config else "rc", ARCHIVE, *packed]


def link(program: Program, config: Config, system: list[str]) -> list[str]:
    """The linker's arguments. `system` has those for libc, with `runtime.o` among them."""
    inputs, packed = objects(program, config)
    if packed:
        inputs += ["--start-lib", *packed, "--end-lib"] if "start-lib" in config else [ARCHIVE]
    if "runs" in config:
        place = system.index("runtime.o")
        inputs = [*system[:place], *inputs, *system[place:]]
    elif "relocatable" not in config:
        # Reading libc would take longer than the rest of the link.
        inputs += ["-e", "entry", "--unresolved-symbols=ignore-all"]
    return ["--threads=1", *config.link_flags, *inputs, "-o", OUTPUT]


def launch(config: Config) -> list[str]:
    return ["./loader", f"./{OUTPUT}"] if "-shared" in config.link_flags else [f"./{OUTPUT}"]
