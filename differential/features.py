"""The configurations: at most one feature is drawn from each axis, in this order.

Weights favour links in which the import key is on, since the exact key has little to miss.
"""

from dataclasses import dataclass, replace

from .kinds import IN_MODULES
from .model import Kind
from .traits import TRAITS


@dataclass(frozen=True)
class Feature:
    name: str
    weight: float
    compile: str = ""
    link: str = ""
    rust: str = ""
    variable: str = ""
    needs: str = ""


F = Feature
GPU = "-mcpu=gfx90a -nogpulib -fvisibility=protected -fno-exceptions -fno-rtti"
CFI = "-fvisibility=hidden -fno-sanitize-ignorelist -fsanitize=cfi-icall,cfi-vcall"
CS_PROFILE = "--lto-cs-profile-generate --lto-cs-profile-file=raw"
# The flags with which these projects' release builds use ThinLTO.
CHROMIUM = (
    "-fsplit-lto-unit -fwhole-program-vtables -fvisibility=hidden -fno-delete-null-pointer-checks",
    "-mllvm -import-instr-limit=30 -mllvm -disable-auto-upgrade-debug-info"
    " -mllvm -instcombine-lower-dbg-declare=0 -mllvm -split-threshold-for-reg-with-hint=0"
    " --icf=all --gc-sections",
)
ANDROID = (
    "-fsplit-lto-unit -ffunction-sections -fdata-sections -fstack-protector-strong",
    "-plugin-opt=-import-instr-limit=5 -plugin-opt=-emulated-tls=0 --icf=safe --gc-sections",
)
KERNEL = (
    "-fsplit-lto-unit -fvisibility=hidden -fno-strict-aliasing -fno-asynchronous-unwind-tables",
    "-mllvm -import-instr-limit=5",
)
INEXACT = F("inexact", 1, variable="RELTO_EXACT=0")
RELEASES = (F("lld-18", 2), F("lld-19", 3), F("lld-20", 1), F("lld-21", 1), F("lld-22", 4))
FLAVOURS = (
    F("elf", 84),
    F("coff", 4),
    F("mingw", 4),
    F("mach-o", 4),
    F("wasm", 4),
)
MODES = (
    F("thin", 84),
    F("mixed", 3),
    F("full", 3, "-flto=full"),
    F("partitions", 24, "-flto=full", needs="elf"),
)
ELF_TARGETS = (
    F("x86-64", 68, "--target=x86_64-linux-gnu"),
    F("aarch64", 30, "--target=aarch64-linux-gnu"),
    F("riscv", 5, "--target=riscv64-linux-gnu"),
    F("powerpc", 5, "--target=powerpc64le-linux-gnu", "-u .TOC."),
    F("arm", 2, "--target=armv7a-linux-gnueabihf"),
    F("i386", 2, "--target=i686-linux-gnu"),
    F("amdgpu", 8, f"--target=amdgcn-amd-amdhsa {GPU}", "-shared -plugin-opt=mcpu=gfx90a"),
)
TARGETS = (
    *(replace(target, needs="elf") for target in ELF_TARGETS),
    # Guards would need the runtime's thread-local variables, which cannot stay undefined.
    F("coff-x86-64", 1, "--target=x86_64-pc-windows-msvc -fno-threadsafe-statics", needs="coff"),
    F("mingw-x86-64", 1, "--target=x86_64-w64-windows-gnu", "-m i386pep", needs="mingw"),
    F("mach-o-arm64", 2, "--target=arm64-apple-macos12", "-arch arm64", needs="mach-o"),
    F("mach-o-x86-64", 1, "--target=x86_64-apple-macos12", "-arch x86_64", needs="mach-o"),
    F("wasm32", 1, "--target=wasm32 -fno-pic", needs="wasm"),
)
LANGUAGES = (
    F("only-c", 45),
    F("only-c++", 28),
    F("c-and-c++", 17),
    F("rust", 15, needs="thin x86-64 host lld-22"),
)
DEBUG = (
    F("g", 50, "-g", rust="-g"),
    F("mixed-debug", 10, "-g", rust="-g"),
    F("mixed-names", 10, "-g", needs="only-c++"),
    F("line-tables", 9, "-gline-tables-only", rust="-Cdebuginfo=line-tables-only"),
    F("standalone-debug", 3, "-g -fstandalone-debug -fno-eliminate-unused-debug-types"),
    F("embed-source", 1, "-gdwarf-5 -gembed-source"),
    F("lldb", 2, "-g -glldb -gpubnames", "-plugin-opt=-debugger-tune=lldb", needs="elf"),
    F("split-dwarf", 10, "-g -gsplit-dwarf", "-plugin-opt=dwo_dir=dwo", needs="x86-64|aarch64"),
)
DEBUG_EXTRAS = (
    F("aranges", 6, "-gdwarf-aranges", "-plugin-opt=-generate-arange-section", needs="elf"),
    F("gnu-pubnames", 5, "-ggnu-pubnames"),
    F("pubnames", 4, "-gpubnames"),
    F(
        "type-units",
        5,
        "-fdebug-types-section",
        "-mllvm -generate-type-units",
        needs="elf !amdgpu",
    ),
    F("macros", 4, "-fdebug-macro"),
    F("for-profiling", 5, "-fdebug-info-for-profiling"),
    F("no-columns", 10, "-gno-column-info"),
)
# No configuration is without one of each.
NEEDED = (RELEASES, FLAVOURS, MODES, TARGETS, LANGUAGES)

# Kinds whose faults need several definitions to meet, which chance alone seldom arranges.
FAVOURED = {"address": 6, "literal-address": 4, "specialisation": 25, "opaque": 5, "section": 3}
FAVOURED |= {
    "undefined": 3,
    "thread-local": 2,
    "method": 10,
    "seldom-written": 2,
    "seldom-defined": 2,
}
FAVOURED |= {kind.name: 2 for kind in TRAITS}
FAVOURED |= {"lds": 150, "lent-lds": 150, "symver": 150, "coroutine": 150, "hook": 150}


def theme(kind: Kind) -> Feature:
    """Every module then defines one of the kind, and terms prefer it."""
    languages = {"c": "!only-c++", "cc": "only-c++"}
    needs = " ".join(languages.get(word, word) for word in kind.needs.split())
    return Feature(f"with-{kind.name}", FAVOURED.get(kind.name, 1), needs=needs)


# Each axis has the weight of drawing nothing from it.
AXES: tuple[tuple[float, tuple[Feature, ...]], ...] = (
    (0, (INEXACT,)),
    (0, RELEASES),
    (0, FLAVOURS),
    (0, MODES),
    (0, TARGETS),
    (0, LANGUAGES),
    (
        0,
        (
            F("pic", 45, link="-pie", needs="elf !amdgpu"),
            F("pie", 15, "-fPIE", "-pie", "-Crelocation-model=pie", needs="elf !amdgpu"),
            F("no-pic", 10, "-fno-pic", rust="-Crelocation-model=static", needs="elf !amdgpu"),
            F("executable", 45, needs="!elf"),
            F("shared", 25, link="-shared", needs="!wasm"),
            F("no-interposition", 5, "-fno-semantic-interposition", "-shared", needs="elf !amdgpu"),
            F("relocatable", 2, link="-r", needs="elf !amdgpu !loose"),
        ),
    ),
    (20, DEBUG),
    (70, (F("dwarf-4", 30, "-fdebug-default-version=4", needs="debug"),)),
    (65, (F("no-key-instructions", 35, "-gno-key-instructions", needs="debug since-21"),)),
    (61, tuple(replace(each, needs=f"debug {each.needs}") for each in DEBUG_EXTRAS)),
    (
        62,
        (
            F("O0", 2, "-O0", "--lto-O0", needs="!amdgpu"),
            F("O1", 8, "-O1", "--lto-O1", "-Copt-level=1"),
            F("O3", 10, "-O3", "--lto-O3", "-Copt-level=3"),
            F("Os", 7, "-Os", rust="-Copt-level=s"),
            F("Oz", 5, "-Oz", rust="-Copt-level=z"),
            F("lto-O0", 3, link="--lto-O0", needs="!amdgpu"),
            F("CGO1", 3, link="--lto-CGO1"),
        ),
    ),
    (
        80,
        (
            F("haswell", 20, "-march=haswell", "-plugin-opt=mcpu=haswell", needs="x86-64 !runs"),
            F("x86-64-v2", 5, "-march=x86-64-v2", "-plugin-opt=mcpu=x86-64-v2", needs="x86-64"),
            F(
                "neoverse",
                20,
                "-mcpu=neoverse-n1",
                "-plugin-opt=mcpu=neoverse-n1",
                needs="aarch64 !runs",
            ),
            F("power10", 20, "-mcpu=pwr10", "-plugin-opt=mcpu=pwr10", needs="powerpc"),
        ),
    ),
    (
        80,
        (
            F("asan", 2, "-fsanitize=address", needs="x86-64|aarch64 !loose"),
            F("hwasan", 4, "-fsanitize=hwaddress", needs="aarch64 !loose"),
            F("msan", 0.5, "-fsanitize=memory", needs="x86-64 !loose !no-pic"),
            F("tsan", 1, "-fsanitize=thread", needs="x86-64 !loose"),
            F("ubsan", 2, "-fsanitize=undefined", needs="x86-64|aarch64 !loose"),
            F(
                "alloc-token",
                1,
                "-fsanitize=alloc-token -Xclang -falloc-token-mode=random",
                needs="x86-64 !loose since-22",
            ),
            F("kcfi", 1, "-fsanitize=kcfi", needs="x86-64|aarch64 !loose !rust"),
            F("cfi", 8, CFI, needs="x86-64|aarch64 !rust"),
            F(
                "devirtualise",
                16,
                "-fwhole-program-vtables",
                "--lto-whole-program-visibility",
                needs="elf only-c++ !amdgpu",
            ),
            F(
                "coverage",
                1,
                "-fsanitize-coverage=trace-pc-guard,pc-table",
                needs="x86-64 !loose",
            ),
            F("profile-generate", 1.5, "-fprofile-generate", needs="elf !amdgpu !loose"),
            F("cs-profile", 0.5, "-fcs-profile-generate", CS_PROFILE, needs="x86-64 !loose"),
            F(
                "profile-use",
                7,
                "-fprofile-use=compile.profdata",
                "-plugin-opt=cs-profile-path=link.profdata",
                needs="elf !amdgpu",
            ),
            F(
                "sample-profile",
                8,
                "-fprofile-sample-use=compile.prof",
                "--lto-sample-profile=link.prof -z keep-text-section-prefix",
                needs="elf debug !amdgpu",
            ),
            # The hook counts calls, and an inexact link may inline others.
            F("hooks", 12, "-finstrument-functions-after-inlining", needs="runs !inexact"),
            F("trap-function", 8, "-ftrap-function=panic", needs="runs"),
            F("stack-protector", 2, "-fstack-protector-all", needs="!amdgpu"),
        ),
    ),
    (
        70,
        (
            F("hidden", 6, "-fvisibility=hidden", needs="!amdgpu"),
            F("protected", 3, "-fvisibility=protected", needs="elf"),
            F("value-names", 4, "-fno-discard-value-names"),
            F("unique-names", 2, "-funique-internal-linkage-names", needs="only-c++"),
            F("merge-constants", 2, "-fmerge-all-constants"),
            F("cf-protection", 4, "-fcf-protection", needs="x86-64 !rust"),
            F("branch-protection", 10, "-mbranch-protection=standard", needs="aarch64"),
            F(
                "emulated-tls",
                1,
                "-femulated-tls",
                "-plugin-opt=-emulated-tls",
                needs="elf !amdgpu",
            ),
            F("coroutines", 8, "-std=c++20", needs="only-c++ !amdgpu"),
            F("no-warnings", 250, link="-w", needs="amdgpu"),
            F("warnings", 2, needs="!amdgpu !inexact"),
        ),
    ),
    (
        75,
        (
            F("little-inlining", 10, link="-mllvm -inline-threshold=0", needs="!amdgpu"),
            F("few-imports", 5, link="-mllvm -import-instr-limit=12"),
            F("many-imports", 4, link="-mllvm -import-instr-limit=500"),
            F("chromium", 6, *CHROMIUM, needs="x86-64|aarch64 !rust !relocatable"),
            F("android", 4, *ANDROID, needs="x86-64|aarch64 !rust !relocatable !emulated-tls"),
            F("kernel", 4, *KERNEL, needs="x86-64|aarch64 !rust"),
            F("specialise", 4, link="-mllvm -force-specialization", needs="inexact"),
            F("outliner", 3, link="-mllvm -enable-machine-outliner", needs="aarch64|riscv"),
            F("block-sections", 1, link="--lto-basic-block-sections=all", needs="x86-64"),
            F("gc-sections", 5, link="--gc-sections --icf=safe", needs="!relocatable"),
            F("export-dynamic", 5, link="--export-dynamic", needs="!relocatable !coff !mingw"),
            F("versions", 8, link="--version-script=versions", needs="elf !relocatable !amdgpu"),
        ),
    ),
    # Otherwise most edits move the lines of what is imported.
    (85, (F("pinned-lines", 15),)),
    (55, (F("one-file", 45, needs="inexact"),)),
    (60, (F("padded", 40, needs="one-file"),)),
    (35, tuple(map(theme, IN_MODULES))),
    (85, (F("archive", 7), F("thin-archive", 3), F("start-lib", 4, needs="!mingw !wasm"))),
    (85, (F("replay", 15),)),
    (90, (F("patient", 10, needs="replay"),)),
    (0, (F("eager", 4, variable="RELTO_EAGER=1"), F("lazy", 1))),
    (
        0,
        (
            F("auto", 40, variable="RELTO_BACKEND=auto"),
            F("lld", 30, variable="RELTO_BACKEND=lld"),
            F("clang", 30, variable="RELTO_BACKEND=clang"),
        ),
    ),
    (
        0,
        (
            F("split-4", 1, variable="RELTO_PARTITIONS=4", needs="partitions"),
            F("split-16", 2, variable="RELTO_PARTITIONS=16", needs="partitions"),
        ),
    ),
)

ALL = {feature.name: feature for _, features in AXES for feature in features}

# Flags of a single module. Most become module flags, which an importer merges with its own.
MODULE_FLAGS = (
    *(
        (flag, "mixed-debug")
        for flag in (
            *["-gsimple-template-names", "-gline-tables-only", "-gdwarf-4", "-g0"] * 3,
            *["-gline-directives-only", "-fstandalone-debug", "-gno-column-info", "-gpubnames"],
            *["-fdebug-info-for-profiling"],
        )
    ),
    ("-gno-key-instructions", "mixed-debug since-21"),
    *[("-gsimple-template-names", "mixed-names")] * 30,
    ("-gdwarf-4", "g"),
    ("-O1", ""),
    ("-Os", ""),
    ("-fno-ident", ""),
    ("-frecord-command-line", "elf !amdgpu"),
    ("-fno-plt", "x86-64"),
    *[("-fcf-protection=none", "cf-protection")] * 10,
    ("-fcf-protection", "x86-64"),
    ("-mbranch-protection=bti", "aarch64"),
    ("-fno-omit-frame-pointer", ""),
    ("-fno-asynchronous-unwind-tables", ""),
    ("-fno-strict-aliasing", ""),
    ("-fno-builtin", ""),
    ("-fPIE", "pic"),
    ("-fpic", "elf pic|shared !amdgpu"),
    ("-fno-lto", "!amdgpu !cfi !devirtualise !cs-profile !chromium !partitions !full"),
    *[("-flto=full", "mixed")] * 8,
)
