"""Writes a failure as a folder of sources, with a script that shows it."""

import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from . import commands
from .render import Sources
from .series import Failure
from .toolchain import PACKAGE, RUNTIME_SOURCES, Toolchain

HEAD = """\
#!/usr/bin/env bash
# Usage: reproduce.sh RELTO, with LLVM 22 first on PATH. Fails if relto differs from lld.
# {title}
# {difference}
set -euo pipefail
relto=$(realpath -- "$1")
cd "$(dirname -- "$0")"
rm -rf work; mkdir work; cd work
export RELTO_CACHE_DIR=$PWD/cache XDG_CONFIG_HOME=$PWD/config {variables}
"""
BYTES = "cmp expected/out got/out\ndiff -r expected got\n"
BEHAVIOUR = """\
set +o pipefail
for side in expected got; do
    cp $side/out out
    {{
        {launch}
        llvm-nm -D --format=posix out | cut -d ' ' -f 1,2 | sort
        llvm-objcopy --strip-debug out - | grep -ao 'one address [0-9]*' | sort | uniq -d
        grep -v ^relto: $side/messages | sort -u
    }} >$side/seen
done
diff expected/seen got/seen
"""


def save(
    failure: Failure, folder: Path, title: str, toolchain: Toolchain, variables: Mapping[str, str]
) -> None:
    config, steps = failure.case.config, failure.case.steps
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    settings = shlex.join(f"{k}={v}" for k, v in {**config.variables, **variables}.items())
    lines = [
        HEAD.format(title=f"{title}: {config}", difference=failure.difference, variables=settings)
    ]
    if "runs" in config:
        for name in RUNTIME_SOURCES:
            shutil.copy(PACKAGE / name, folder)
        lines += ["cp ../*.c .", shlex.join(commands.RUNTIME), shlex.join(commands.LOADER), ""]

    for number, program in enumerate(steps, 1):
        sources, step = Sources(program, config), folder / f"step{number}"
        step.mkdir()
        lines.append(f"cp ../{step.name}/* .")
        files = sources.link_files()
        for unit in sources.units():
            files |= unit.files
            lines.append(shlex.join(commands.compile_unit(unit, config)))
        for name, text in files.items():
            (step / name).write_text(text)
        if archive := commands.archive(program, config):
            lines.append(f"rm -f {commands.ARCHIVE}; {shlex.join(archive)}")
        link = shlex.join(commands.link(program, config, toolchain.system_arguments(config)))
        lines.append(f'"$relto" {link}\n' if number < len(steps) else f"set -- {link}\n")

    outputs = "out dwo" if "split-dwarf" in config else "out"
    for side, linker in (("got", '"$relto"'), ("expected", "ld.lld")):
        lines.append(f'mkdir {side}; {linker} "$@" 2>&1 | tee {side}/messages')
        lines.append(f"mv {outputs} {side}")
    launch = shlex.join(commands.launch(config)) + ' || echo "exit $?"' if "runs" in config else ":"
    lines.append(BEHAVIOUR.format(launch=launch) if "partitions" in config else BYTES)
    script = folder / "reproduce.sh"
    script.write_text("\n".join(lines))
    script.chmod(0o755)
