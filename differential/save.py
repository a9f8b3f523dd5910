"""Writes a failure as a folder of sources, with a script that shows it."""

import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from . import commands
from .compare import Promise
from .config import Config
from .plan import Plan, plan
from .series import Failure
from .steps import SWAP, Step
from .toolchain import PACKAGE, RUNTIME_SOURCES, Toolchain

HEAD = """\
#!/usr/bin/env bash
# Usage: reproduce.sh RELTO, with the tools of {release} first on PATH. Fails if relto differs.
# {title}
# {difference}
set -euo pipefail
binary=$(realpath -- "$1")
cd "$(dirname -- "$0")"
rm -rf build work; mkdir -p {{build,work}}/{{first,second}} work/shim; cd work
relto=$PWD/shim/{linker}; ln -s "$binary" "$relto"
export RELTO_CACHE_DIR=$PWD/cache XDG_CONFIG_HOME=$PWD/config ZERO_AR_DATE=1 {variables}

# take TIMES FILE...: copies the files that differ from ../build, with their old or new times.
take() {{
    [ -e ../build/first/libextra.a ] || rm -f first/libextra.a
    for file in "${{@:2}}"; do
        cmp -s "../build/$file" "$file" && continue
        if [ "$1" = old ] && [ -e "$file" ]; then touch -r "$file" "../build/$file"; fi
        cp --preserve=timestamps "../build/$file" "$file"
    done
}}
"""
BYTES = "cmp expected/out got/out\ndiff -r expected got\n"
BEHAVIOUR = """\
set +o pipefail
for side in expected got; do
    cp $side/out out
    {{
        {launch}
        llvm-nm -D --format=posix out | cut -d ' ' -f 1,2 | grep '{symbols}' | sort
        llvm-objcopy --strip-debug out - | grep -ao 'one address [0-9]*' | sort | uniq -d
        grep -v ^relto: $side/messages | sort -u
    }} >$side/seen
done
diff expected/seen got/seen
"""
LINES = "PYTHONPATH={root} python3 -m differential.debug_lines got/out expected/out ../step{step}\n"


def save(
    failure: Failure, folder: Path, title: str, toolchain: Toolchain, variables: Mapping[str, str]
) -> None:
    config, steps = failure.case.config, failure.case.steps
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    settings = shlex.join(f"{k}={v}" for k, v in {**config.variables, **variables}.items())
    linker = config.flavour.linker
    head = HEAD.format(
        release=config.release,
        title=f"{title}: {config}",
        difference=failure.difference,
        linker=linker,
        variables=settings,
    )
    lines = [head]
    if "runs" in config:
        for name in RUNTIME_SOURCES:
            shutil.copy(PACKAGE / name, folder)
        lines += ["cp ../*.c .", shlex.join(commands.RUNTIME), shlex.join(commands.LOADER), ""]

    for number, step in enumerate(steps, 1):
        planned = plan(step, config, toolchain.system_arguments(config))
        lines += save_step(step, planned, config, folder / f"step{number}")
        link = shlex.join(planned.arguments)
        relto = 'env -u RELTO_EXACT "$relto"' if step.is_exact else '"$relto"'
        lines.append(f"{relto} {link}\n" if number < len(steps) else f"set -- {link}\n")

    outputs = "out dwo" if "split-dwarf" in config else "out"
    for side, program in (("got", relto), ("expected", linker)):
        lines.append(f'mkdir {side}; {program} "$@" 2>&1 | tee {side}/messages')
        lines.append(f"mv {outputs} {side}")
    launch = shlex.join(commands.launch(config)) + ' || echo "exit $?"' if "runs" in config else ":"
    promise = Promise.of(steps[-1], config)
    symbols = " T$" if promise is Promise.INEXACT else ""
    behaviour = BEHAVIOUR.format(launch=launch, symbols=symbols)
    lines.append(BYTES if promise is Promise.BYTES else behaviour)
    if failure.difference.kind == "lines":
        lines.append(LINES.format(root=shlex.quote(str(PACKAGE.parent)), step=len(steps)))
    script = folder / "reproduce.sh"
    script.write_text("\n".join(lines))
    script.chmod(0o755)


def save_step(step: Step, planned: Plan, config: Config, folder: Path) -> list[str]:
    """Writes its sources, and returns the lines that bring the link's inputs up to date."""
    folder.mkdir()
    for name, text in (planned.sources | planned.profiles | planned.texts).items():
        (folder / name).write_text(text)

    compilers = [commands.compile_unit(unit, config) for unit in planned.units]
    inputs = [*(each[-1] for each in compilers), *(each[2] for each in planned.archives)]
    profiles = (*planned.profiles, *(each[-1] for each in planned.indexers))
    inputs += [name for name in profiles if commands.LINK_PROFILE in name]
    return [
        f"# {step.name}",
        f"cd ../build; rm -f *.a */*.a; cp ../{folder.name}/* .",
        *map(shlex.join, (*planned.indexers, *compilers)),
        *[SWAP] * planned.is_swapped,
        *map(shlex.join, planned.archives),
        "cd ../work",
        *[f"({step.command}) 2>/dev/null || true"] * bool(step.command),
        shlex.join(["take", "old" if step.keeps_times else "new", *inputs, *planned.texts]),
    ]
