"""A machine with an empty cache of its own, beside a server that a colleague has filled."""

from collections.abc import Callable, Iterator, Mapping

from bench.cluster import cluster, endpoint
from bench.context import Context
from bench.delay_proxy import delay_proxy
from bench.linkers import Lld, ReltoLink, require_same_bytes
from bench.process import BenchError
from bench.project import Project
from bench.rows import Cost, Figure, Row, Timing, total, typical
from bench.storage import http_settings, s3_settings, storage

ROUND_TRIP = 0.05

Settings = Mapping[str, str]


def libgit2(context: Context, project: Project) -> Iterator[Row]:
    lld = context.lld()
    cold = total([lld.link(project)])

    def rows(name: str, kind: str, at: Callable[[int], Settings], port: int) -> Iterator[Row]:
        _newcomer(context, project, lld, {**at(port), "RELTO_EXECUTION": "local"})
        near = _all_hits(context, project, lld, at(port))
        yield Timing(name, f"ThinLTO, libgit2, cold but for a shared cache on {kind}", cold, near)

        with delay_proxy(port, ROUND_TRIP) as distant_port:
            far = _all_hits(context, project, lld, at(distant_port))
        label = f"Shared cache on {kind} with {ROUND_TRIP * 1000:.0f} ms of round-trip delay"
        yield Figure(label, far.seconds - near.seconds, " s more", f"relto {far}")

    with storage("http", context.scratch / "http") as port:
        yield from rows("cold-http", "HTTP", http_settings, port)
    with storage("s3", context.scratch / "s3") as port:
        yield from rows("cold-s3", "S3", s3_settings, port)
    with cluster(context.work / "cluster") as port:
        yield from rows("cold", "REAPI", _reapi_settings, port)
        yield from _remote_edit(context, project, lld, port)


def checkouts(context: Context, first: Project, second: Project) -> Iterator[Row]:
    """The same sources, compiled in two folders."""
    lld = context.lld()
    cold = total([lld.link(second)])
    with storage("http", context.scratch / "http") as port:
        context.relto((), **http_settings(port)).link(first)
        link = _newcomer(context, second, lld, http_settings(port))
    label = "ThinLTO, libgit2 built by CMake in another folder, with a shared cache on HTTP"
    yield Timing("cold", label, cold, total([link]))
    yield Figure(f"{label}, compiled", link.compiled, " modules", f"of {link.report['jobs']}")


def _reapi_settings(port: int) -> Settings:
    return {"RELTO_REMOTE": endpoint(port)}


def _newcomer(context: Context, project: Project, lld: Lld, settings: Settings) -> ReltoLink:
    """Links with an empty local cache."""
    relto = context.relto((), **settings)
    link = relto.link(project)
    require_same_bytes(lld, relto)
    return link


def _all_hits(context: Context, project: Project, lld: Lld, settings: Settings) -> Cost:
    links = [_newcomer(context, project, lld, settings) for _ in range(min(context.repeats, 5))]
    if any(link.compiled for link in links):
        raise BenchError("the shared cache did not serve every module")
    return typical(links)


def _remote_edit(context: Context, project: Project, lld: Lld, port: int) -> Iterator[Row]:
    """Measures the first edit that needs a back end."""
    settings = {**_reapi_settings(port), "RELTO_EXECUTION": "remote"}
    for step in range(1, project.edits + 1):
        changed = project.apply(step)
        lld.link(project)
        first = _newcomer(context, project, lld, settings).report
        if first["compiled"]:
            break
    else:
        raise BenchError("no edit needed a back end")
    if first["remote"] != first["compiled"]:
        raise BenchError("jobs meant for the cluster ran locally")
    detail = f"{changed}; {first['remote']} of {first['jobs']} jobs ran on the cluster"
    yield Figure("One edit, remote, uploaded", first["uploaded_bytes"], " bytes", detail)
    again = _newcomer(context, project, lld, settings).report["uploaded_bytes"]
    yield Figure("The same edit from a second machine, uploaded", again, " bytes")
