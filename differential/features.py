"""The configurations: at most one feature is drawn from each axis, in this order.

Weights favour links in which the import key is on, since the exact key has little to miss.
"""

from dataclasses import dataclass

from .kinds import IN_MODULES
from .model import Kind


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
MODES = (
    F("thin", 84),
    F("mixed", 3),
    F("full", 3, "-flto=full"),
    F("partitions", 24, "-flto=full"),
)
TARGETS = (
    F("x86-64", 68, "--target=x86_64-linux-gnu"),
    F("aarch64", 10, "--target=aarch64-linux-gnu"),
    F("riscv", 5, "--target=riscv64-linux-gnu"),
    F("powerpc", 5, "--target=powerpc64le-linux-gnu", "-u .TOC."),
    F("arm", 2, "--target=armv7a-linux-gnueabihf"),
    F("i386", 2, "--target=i686-linux-gnu"),
    F("amdgpu", 8, f"--target=amdgcn-amd-amdhsa {GPU}", "-shared -plugin-opt=mcpu=gfx90a"),
)
LANGUAGES = (
    F("only-c", 45),
    F("only-c++", 28),
    F("c-and-c++", 17),
    F("rust", 15, needs="thin x86-64 host"),
)

# Kinds whose faults need several definitions to meet, which chance alone seldom arranges.
FAVOURED = {"address": 6, "literal-address": 4, "specialisation": 25, "opaque": 5, "section": 3}
FAVOURED |= {
    "undefined": 3,
    "thread-local": 2,
    "method": 10,
    "seldom-written": 2,
    "seldom-defined": 2,
}
FAVOURED |= {"lds": 150, "lent-lds": 150, "symver": 150, "coroutine": 150, "hook": 150}


def theme(kind: Kind) -> Feature:
    """Every module then defines one of the kind, and terms prefer it."""
    languages = {"c": "!only-c++", "cc": "only-c++"}
    needs = " ".join(languages.get(word, word) for word in kind.needs.split())
    return Feature(f"with-{kind.name}", FAVOURED.get(kind.name, 1), needs=needs)


# Each axis has the weight of drawing nothing from it.
AXES: tuple[tuple[float, tuple[Feature, ...]], ...] = (
    (0, MODES),
    (0, TARGETS),
    (0, LANGUAGES),
    (
        0,
        (
            F("pic", 45, link="-pie", needs="!amdgpu"),
            F("pie", 15, "-fPIE", "-pie", "-Crelocation-model=pie", needs="!amdgpu"),
            F("no-pic", 10, "-fno-pic", rust="-Crelocation-model=static", needs="!amdgpu"),
            F("shared", 25, link="-shared"),
            F("no-interposition", 5, "-fno-semantic-interposition", "-shared", needs="!amdgpu"),
            F("relocatable", 2, link="-r", needs="!amdgpu !partitions"),
        ),
    ),
    (
        38,
        (
            F("g", 26, "-g", rust="-g"),
            F("mixed-debug", 18, "-g", rust="-g"),
            F("mixed-names", 15, "-g", needs="only-c++"),
            F("line-tables", 5, "-gline-tables-only", rust="-Cdebuginfo=line-tables-only"),
            F("dwarf-4", 4, "-gdwarf-4", rust="-g"),
            F("standalone-debug", 3, "-g -fstandalone-debug -fno-eliminate-unused-debug-types"),
            F("macros", 1, "-g -fdebug-macro"),
            F("embed-source", 1, "-g -gembed-source"),
            F("type-units", 2, "-g", "-mllvm -generate-type-units", needs="!amdgpu"),
            F("lldb", 2, "-g -glldb -gpubnames", "-plugin-opt=-debugger-tune=lldb"),
            F(
                "split-dwarf",
                2,
                "-g -gsplit-dwarf",
                "-plugin-opt=dwo_dir=dwo",
                needs="x86-64|aarch64",
            ),
        ),
    ),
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
            F("asan", 2, "-fsanitize=address", needs="x86-64|aarch64 !partitions"),
            F("hwasan", 4, "-fsanitize=hwaddress", needs="aarch64 !partitions"),
            F("msan", 0.5, "-fsanitize=memory", needs="x86-64 !partitions !no-pic"),
            F("tsan", 1, "-fsanitize=thread", needs="x86-64 !partitions"),
            F("ubsan", 2, "-fsanitize=undefined", needs="x86-64|aarch64 !partitions"),
            F(
                "alloc-token",
                1,
                "-fsanitize=alloc-token -Xclang -falloc-token-mode=random",
                needs="x86-64 !partitions",
            ),
            F("kcfi", 1, "-fsanitize=kcfi", needs="x86-64|aarch64 !partitions !rust"),
            F("cfi", 3, CFI, needs="x86-64|aarch64 !rust !runs"),
            F(
                "devirtualise",
                3,
                "-fwhole-program-vtables",
                "--lto-whole-program-visibility",
                needs="only-c++ !amdgpu",
            ),
            F(
                "coverage",
                1,
                "-fsanitize-coverage=trace-pc-guard,pc-table",
                needs="x86-64 !partitions",
            ),
            F("profile-generate", 1.5, "-fprofile-generate", needs="!amdgpu !partitions"),
            F("cs-profile", 0.5, "-fcs-profile-generate", CS_PROFILE, needs="x86-64 !partitions"),
            F(
                "sample-profile",
                2,
                "-gline-tables-only -fprofile-sample-use=compile.prof",
                "--lto-sample-profile=link.prof -z keep-text-section-prefix",
                needs="!amdgpu",
            ),
            F("hooks", 12, "-finstrument-functions-after-inlining", needs="runs"),
            F("trap-function", 8, "-ftrap-function=panic", needs="runs"),
            F("stack-protector", 2, "-fstack-protector-all", needs="!amdgpu"),
        ),
    ),
    (
        70,
        (
            F("hidden", 6, "-fvisibility=hidden", needs="!amdgpu"),
            F("protected", 3, "-fvisibility=protected"),
            F("value-names", 4, "-fno-discard-value-names"),
            F("unique-names", 2, "-funique-internal-linkage-names", needs="only-c++"),
            F("merge-constants", 2, "-fmerge-all-constants"),
            F("cf-protection", 4, "-fcf-protection", needs="x86-64 !rust"),
            F("branch-protection", 10, "-mbranch-protection=standard", needs="aarch64"),
            F("emulated-tls", 1, "-femulated-tls", "-plugin-opt=-emulated-tls", needs="!amdgpu"),
            F("coroutines", 8, "-std=c++20", needs="only-c++ !amdgpu"),
            F("no-warnings", 250, link="-w", needs="amdgpu"),
            F("warnings", 2, needs="!amdgpu"),
        ),
    ),
    (
        75,
        (
            F("little-inlining", 10, link="-mllvm -inline-threshold=0", needs="!amdgpu"),
            F("few-imports", 5, link="-mllvm -import-instr-limit=12"),
            F("outliner", 3, link="-mllvm -enable-machine-outliner", needs="aarch64|riscv"),
            F("block-sections", 1, link="--lto-basic-block-sections=all", needs="x86-64"),
            F("gc-sections", 5, link="--gc-sections --icf=safe", needs="!relocatable"),
            F("export-dynamic", 5, link="--export-dynamic", needs="!relocatable"),
            F("versions", 8, link="--version-script=versions", needs="!relocatable !amdgpu"),
        ),
    ),
    # Otherwise most edits move the lines of what is imported, and so miss under -g.
    (40, (F("pinned-lines", 60),)),
    (35, tuple(map(theme, IN_MODULES))),
    (85, (F("archive", 7), F("thin-archive", 3), F("start-lib", 4))),
    (
        0,
        (
            F("auto", 25, variable="RELTO_BACKEND=auto"),
            F("lld", 40, variable="RELTO_BACKEND=lld"),
            F("clang", 35, variable="RELTO_BACKEND=clang"),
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
            *["-fdebug-info-for-profiling", "-gno-key-instructions"],
        )
    ),
    *[("-gsimple-template-names", "mixed-names")] * 30,
    ("-gdwarf-4", "g"),
    ("-O1", ""),
    ("-Os", ""),
    ("-fno-ident", ""),
    ("-frecord-command-line", "!amdgpu"),
    ("-fno-plt", "x86-64"),
    *[("-fcf-protection=none", "cf-protection")] * 10,
    ("-fcf-protection", "x86-64"),
    ("-mbranch-protection=bti", "aarch64"),
    ("-fno-omit-frame-pointer", ""),
    ("-fno-asynchronous-unwind-tables", ""),
    ("-fno-strict-aliasing", ""),
    ("-fno-builtin", ""),
    ("-fPIE", "pic"),
    ("-fpic", "pic|shared !amdgpu"),
    ("-fno-lto", "!amdgpu !cfi !devirtualise !cs-profile !partitions !full"),
    *[("-flto=full", "mixed")] * 8,
)
