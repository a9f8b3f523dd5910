"""Keeps the job times of a project's latest cold link, for the simulated cluster to replay."""

from pathlib import Path

from bench.linkers import ReltoLink


def recording(work: Path, project: str) -> Path:
    """The file that holds each job's seconds, one to a line."""
    return work / "recordings" / f"{project}.txt"


def record(work: Path, project: str, cold: ReltoLink) -> None:
    file = recording(work, project)
    file.parent.mkdir(exist_ok=True)
    file.write_text("".join(f"{job['seconds']}\n" for job in cold.report["modules"]))
