"""Keeps the job times of a project's latest cold links, for the simulation of scheduling."""

import json
from collections.abc import Sequence
from pathlib import Path

from bench.linkers import Module, ReltoLink

KEPT = 2


def recorded(work: Path, project: str) -> list[list[Module]]:
    """The jobs of each link, oldest link first."""
    file = _file(work, project)
    links: list[list[Module]] = json.loads(file.read_text()) if file.exists() else []
    return links


def record(work: Path, project: str, cold_links: Sequence[ReltoLink]) -> None:
    links = recorded(work, project) + [link.report["modules"] for link in cold_links]
    file = _file(work, project)
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(links[-KEPT:]))


def _file(work: Path, project: str) -> Path:
    return work / "recordings" / f"{project}.json"
