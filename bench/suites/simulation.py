"""A real link of thousands of modules, on a simulated cluster that sleeps instead of compiling."""

import hashlib
import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypedDict

from bench.context import Context
from bench.files import ROOT, fresh_folder
from bench.linkers import Lld, ReltoLink, require_same_bytes
from bench.process import BenchError, run, say
from bench.project import Project
from bench.rows import Figure, Row, number, total

SLOTS = 500
EXAMPLE = "simulated_cluster"


class Makespan(TypedDict):
    """What the simulated cluster saw of one link."""

    jobs: int
    ideal_seconds: float
    observed_seconds: float
    ratio: float


class Server:
    """Talks to the Cargo example `simulated_cluster`, whose header describes these steps."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        self.endpoint = self._read()

    def end_pass(self) -> str:
        print(file=self._process.stdin, flush=True)
        return self._read()

    def _read(self) -> str:
        line = self._process.stdout.readline() if self._process.stdout else ""
        if not line:
            raise BenchError("the simulated cluster has stopped")
        return line.strip()


def cluster(context: Context, project: Project, *timed: Project) -> Iterator[Row]:
    """Links `project` once for each of `timed`, whose cold link gives the job times."""
    program, objects = _build(), fresh_folder(context.scratch / "objects")
    lld = _reference(context, project, objects)
    peaks = []
    for source in timed:
        with _server(program, _job_times(context, source), objects) as server:
            _link(context, project, lld, server)
            server.end_pass()
            link = _link(context, project, lld, server)
            seen: Makespan = json.loads(server.end_pass())
        if seen["jobs"] != link.report["jobs"]:
            raise BenchError(f"the simulated cluster timed {seen['jobs']} jobs, not every one")
        peaks.append(link.report["peak_bytes"])
        yield _makespan_row(seen, link, source.name)
        label = (
            f"Simulation with job times of {source.name}, CPU time of the whole link for each job"
        )
        yield Figure(label, 1000 * link.cpu_seconds / seen["jobs"], " ms")
    yield Figure("Simulation, relto's peak memory", max(peaks) / 1e6, " MB")


def _makespan_row(seen: Makespan, link: ReltoLink, source: str) -> Figure:
    label = f"Simulation of {seen['jobs']:,} jobs on {SLOTS} slots, with job times of {source}"
    detail = (
        f"ideal {number(seen['ideal_seconds'])} s, observed {number(seen['observed_seconds'])} s; "
        f"whole link {total([link])}"
    )
    return Figure(label, seen["ratio"], " of the ideal makespan", detail)


def _reference(context: Context, project: Project, objects: Path) -> Lld:
    """Links with lld, and keeps its objects for the server, which then need not compile."""
    # With its cache, lld would save empty files.
    lld = context.lld(["--save-temps=prelink", "--thinlto-cache-dir="])
    lld.link(project)
    for module in (project.folder / name for name in project.inputs):
        digest = hashlib.sha256(module.read_bytes()).hexdigest()
        module.with_name(f"{lld.output.name}.lto.{module.name}").rename(objects / digest)
    return lld


def _link(context: Context, project: Project, lld: Lld, server: Server) -> ReltoLink:
    """Links with an empty local cache."""
    relto = context.relto(RELTO_REMOTE=server.endpoint, RELTO_EXECUTION="remote")
    link = relto.link(project)
    require_same_bytes(lld, relto)
    if link.report["remote"] != link.report["jobs"]:
        raise BenchError("jobs meant for the simulated cluster ran locally")
    return link


def _job_times(context: Context, project: Project) -> Path:
    """A file with the seconds of each job of a cold link, one to a line."""
    jobs = context.relto(RELTO_EAGER="1").link(project).report["modules"]
    if not any(job["seconds"] for job in jobs):
        raise BenchError(f"relto's report of {project.name} has no job times")
    times = context.scratch / f"{project.name}.txt"
    times.write_text("".join(f"{job['seconds']}\n" for job in jobs))
    return times


@contextmanager
def _server(program: Path, times: Path, objects: Path) -> Iterator[Server]:
    command = [str(program), f"--slots={SLOTS}", f"--seconds={times}", f"--objects={objects}"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        yield Server(process)


def _build() -> Path:
    say("Building the simulated cluster")
    options = ["--release", "--locked", "--message-format=json-render-diagnostics"]
    messages = map(
        json.loads, run(["cargo", "build", "--example", EXAMPLE, *options], ROOT).splitlines()
    )
    programs = (Path(each["executable"]) for each in messages if each.get("executable"))
    return next(program for program in programs if program.name == EXAMPLE)
