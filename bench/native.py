"""An input without bitcode. Changing it prevents a replay, and leaves every module a hit."""

import time
from dataclasses import replace

from bench.files import write_source
from bench.process import run
from bench.project import Project

SOURCE, OBJECT = "obj/native.c", "obj/native.o"


def with_native_object(project: Project) -> Project:
    renew_native_object(project)
    return replace(project, inputs=[*project.inputs, OBJECT])


def renew_native_object(project: Project) -> None:
    write_source(project.folder / SOURCE, f"const long long built_at = {time.time_ns()};\n")
    run(["clang", "-fPIC", "-c", SOURCE, "-o", OBJECT], project.folder)
