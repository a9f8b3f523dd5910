"""The commands that build a program. Paths are relative, so a saved case runs anywhere."""

from .config import Config
from .model import Program
from .render import Unit
from .steps import SWAPPED, Step

CLANG = ("clang", "-c", "-w", "-O2", "-flto=thin", "-fPIC", "-nostdinc", "-ffile-compilation-dir=.")
RUSTC = (
    *("rustc", "--edition=2021", "--crate-type=rlib", "--emit=obj", "-Awarnings"),
    *("-Clinker-plugin-lto", "-Cpanic=abort", "-Ccodegen-units=1"),
)
RUNTIME = ("clang", "-c", "-O0", "-fPIC", "-fno-builtin", "runtime.c")
LOADER = ("clang", "-fuse-ld=lld", "loader.c", "-o", "loader")
OUTPUT, ARCHIVE, RESPONSE_FILE = "out", "lib.a", "link.rsp"
COMPILE_PROFILE, LINK_PROFILE = "compile.prof", "link.prof"
LIBRARY_FOLDERS = ("first", "second")


def compile_unit(unit: Unit, config: Config) -> list[str]:
    files = [unit.source, "-o", f"{unit.module.name}.o"]
    if unit.module.language == "rs":
        return [*RUSTC, "-Copt-level=2", *config.rust_flags, *unit.module.flags, *files]
    # clang refuses -fPIC for Windows.
    clang = (word for word in CLANG if word != "-fPIC" or "coff" not in config)
    return [*clang, *config.compile_flags, *unit.module.flags, *files]


def list_counters(unit: Unit, config: Config) -> list[str]:
    """Prints the unit's IR as it is just after instrumentation."""
    words = (word for word in compile_unit(unit, config) if not word.startswith("-fprofile-use"))
    return [*words, "-g0", "-fprofile-generate", "-mllvm", "-print-before=instrprof"]


def index_profile(name: str) -> list[str]:
    return ["llvm-profdata", "merge", name, "-o", f"{name}data"]


def is_swapped(step: Step) -> bool:
    names = {f"{module.name}.o" for module in step.program.units}
    return step.layout.is_swapped and names.issuperset(SWAPPED)


def objects(program: Program, config: Config) -> tuple[list[str], list[str]]:
    """Those named on the command line, and those in the archive."""
    has_archive = bool(config.tags & {"archive", "thin-archive", "start-lib"})
    packed = [m for m in program.units if has_archive and m.is_packed and m.name != "m0"]
    return [f"{m.name}.o" for m in program.units if m not in packed], [
        f"{m.name}.o" for m in packed
    ]


def archives(step: Step, config: Config) -> list[list[str]]:
    """Each command has the archive as its third word, and then the members."""
    _, packed = objects(step.program, config)
    found = []
    if packed and "start-lib" not in config:
        found.append(["llvm-ar", "rcT" if "thin-archive" in config else "rc", ARCHIVE, *packed])
    for folder in libraries(step, config):
        found.append(["llvm-ar", "rc", f"{folder}/libextra.a", f"{folder}.o"])
    return found


def libraries(step: Step, config: Config) -> dict[str, int]:
    """The folders that hold the library `extra`, and what its function returns in each."""
    if "replay" not in config:
        return {}
    first, second = LIBRARY_FOLDERS
    return {second: step.layout.library} | ({first: 9} if step.layout.has_earlier_library else {})


def link(step: Step, config: Config, system: list[str]) -> tuple[list[str], dict[str, str]]:
    """The linker's arguments, and the text of the response file and script that they name.

    `system` has the arguments for libc, with `runtime.o` among them.
    """
    flavour = config.flavour
    inputs, packed = objects(step.program, config)
    if packed:
        grouped = flavour.spell(f"--start-lib {' '.join(packed)} --end-lib")
        inputs += grouped if "start-lib" in config else [ARCHIVE]
    if "runs" in config:
        place = system.index("runtime.o")
        inputs = [*system[:place], *inputs, *system[place:]]
    elif "relocatable" not in config:
        inputs += flavour.basics.split()
    threads = ["--threads=1"] if "elf" in config else []
    arguments = [*threads, *config.link_flags, *inputs, *flavour.output.format(OUTPUT).split()]
    if "replay" not in config:
        return arguments, {}

    # From 16 pages on, the numbers have equally many digits.
    setting, script = (4096 * (15 + n) for n in (step.layout.setting, step.layout.script))
    hidden = f"{flavour.library} {flavour.script} {flavour.setting.format(setting)}\n"
    files = {RESPONSE_FILE: hidden, "script.def": flavour.script_text.format(script)}
    return [*arguments, f"@{RESPONSE_FILE}"], files


def launch(config: Config) -> list[str]:
    return ["./loader", f"./{OUTPUT}"] if "-shared" in config.link_flags else [f"./{OUTPUT}"]
