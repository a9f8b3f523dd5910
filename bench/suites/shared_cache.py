"""A machine with an empty cache of its own, beside a server that a colleague has filled."""

from collections.abc import Iterator

from bench.cluster import cluster, endpoint
from bench.context import Context
from bench.delay_proxy import delay_proxy
from bench.linkers import Lld, ReltoLink, require_same_bytes
from bench.process import BenchError
from bench.project import Project
from bench.rows import Cost, Figure, Row, Timing, total, typical

ROUND_TRIP = 0.05


def libgit2(context: Context, project: Project) -> Iterator[Row]:
    lld = context.lld()
    cold = total([lld.link(project)])
    with cluster(context.work / "cluster") as port:
        _newcomer(context, project, lld, port, "local")
        near = _all_hits(context, project, lld, port)
        yield Timing("cold", "ThinLTO, libgit2, cold but for relto's shared cache", cold, near)

        with delay_proxy(port, ROUND_TRIP) as distant_port:
            far = _all_hits(context, project, lld, distant_port)
        label = f"Shared cache with {ROUND_TRIP * 1000:.0f} ms of round-trip delay"
        yield Figure(label, far.seconds - near.seconds, " s more", f"relto {far}")

        yield from _remote_edit(context, project, lld, port)


def _newcomer(context: Context, project: Project, lld: Lld, port: int, execution: str) -> ReltoLink:
    """Links with an empty local cache."""
    relto = context.relto(RELTO_REMOTE=endpoint(port), RELTO_EXECUTION=execution)
    link = relto.link(project)
    require_same_bytes(lld, relto)
    return link


def _all_hits(context: Context, project: Project, lld: Lld, port: int) -> Cost:
    links = [_newcomer(context, project, lld, port, "both") for _ in range(min(context.repeats, 5))]
    if any(link.compiled for link in links):
        raise BenchError("the shared cache did not serve every module")
    return typical(links)


def _remote_edit(context: Context, project: Project, lld: Lld, port: int) -> Iterator[Row]:
    """Measures the first edit that needs a back end."""
    for step in range(1, project.edits + 1):
        changed = project.apply(step)
        lld.link(project)
        first = _newcomer(context, project, lld, port, "remote").report
        if first["compiled"]:
            break
    else:
        raise BenchError("no edit needed a back end")
    if first["remote"] != first["compiled"]:
        raise BenchError("jobs meant for the cluster ran locally")
    detail = f"{changed}; {first['remote']} of {first['jobs']} jobs ran on the cluster"
    yield Figure("One edit, remote, uploaded", first["uploaded_bytes"], " bytes", detail)
    again = _newcomer(context, project, lld, port, "remote").report["uploaded_bytes"]
    yield Figure("The same edit from a second machine, uploaded", again, " bytes")
