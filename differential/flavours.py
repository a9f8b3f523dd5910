"""How each flavour of lld spells what the tester asks of it. Features use ELF's spellings."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Flavour:
    linker: str
    basics: str
    """One thread, an entry, reproducible bytes, and no error for what a runtime would define."""
    output: str
    list_imports: str
    library: str
    """Looks in `first` and then `second` for the library `extra`, and takes its function."""
    setting: str
    """An option whose number, a multiple of 4096, ends up in the output."""
    script: str = ""
    """The arguments that name the file `script.def`, which holds `script_text`."""
    script_text: str = ""
    spellings: Mapping[str, str] = field(default_factory=dict)
    """For the start of a flag."""

    def spell(self, flags: str) -> list[str]:
        for elf, own in self.spellings.items():
            flags = flags.replace(elf, own)
        return flags.split()


INDEX_ONLY = "--thinlto-index-only --thinlto-emit-imports-files"

FLAVOURS = {
    "elf": Flavour(
        "ld.lld",
        # Reading libc would take longer than the rest of the link.
        "-e entry --unresolved-symbols=ignore-all",
        "-o {}",
        # These leave the output alone, so they need no link of their own.
        "--thinlto-emit-index-files --thinlto-emit-imports-files",
        "-Lfirst -Lsecond -lextra -u extra",
        "--defsym=setting={}",
        "script.def",
        "from_script = {};\n",
    ),
    "coff": Flavour(
        "lld-link",
        "/threads:1 /entry:entry /subsystem:console /nodefaultlib /force:unresolved /Brepro"
        " /noimplib /debug:dwarf",
        "/out:{}",
        "/thinlto-index-only /thinlto-emit-imports-files",
        "/libpath:first /libpath:second libextra.a /include:extra",
        "/stack:{}",
        "/def:script.def",
        "HEAPSIZE {}\n",
        {
            "--lto-O": "/opt:lldlto=",
            "--lto-CGO": "/opt:lldltocgo=",
            "--lto-sample-profile=": "/lto-sample-profile:",
            "-mllvm ": "/mllvm:",
            "-shared": "/dll",
            "--gc-sections --icf=safe": "/opt:ref /opt:safeicf",
            "--start-lib": "/start-lib",
            "--end-lib": "/end-lib",
        },
    ),
    "mingw": Flavour(
        "ld.lld",
        "--threads=1 -e entry -Xlink=-force:unresolved --no-insert-timestamp",
        "-o {}",
        "-Xlink=-thinlto-index-only -Xlink=-thinlto-emit-imports-files",
        "-Lfirst -Lsecond -lextra -u extra",
        "--stack={}",
        "script.def",
        "HEAPSIZE {}\n",
        {"-shared": "--shared"},
    ),
    "mach-o": Flavour(
        "ld64.lld",
        "--threads=1 -platform_version macos 12 12 -e _entry -undefined dynamic_lookup",
        "-o {}",
        INDEX_ONLY,
        "-Lfirst -Lsecond -lextra -u _extra",
        "-rpath /{}",
        "-sectcreate __TEXT __script script.def",
        "{}\n",
        {
            "-shared": "-dylib",
            "--gc-sections": "-dead_strip",
            "--export-dynamic": "-export_dynamic",
        },
    ),
    "wasm": Flavour(
        "wasm-ld",
        "--threads=1 --no-entry --export=entry --allow-undefined",
        "-o {}",
        INDEX_ONLY,
        "-Lfirst -Lsecond -lextra --export=extra",
        "-z stack-size={}",
        spellings={" --icf=safe": ""},
    ),
}
