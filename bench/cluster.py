"""Runs a real remote execution server on loopback, with an empty store."""

import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.files import ROOT
from bench.process import run

LOOPBACK = "127.0.0.1"
SCRIPT = ROOT / "scripts/reapi-cluster.sh"


def endpoint(port: int) -> str:
    return f"grpc://{LOOPBACK}:{port}"


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as unused:
        return int(unused.getsockname()[1])


@contextmanager
def cluster(state: Path) -> Iterator[int]:
    """Gives the server's port."""
    run([SCRIPT, "install", state])
    run([SCRIPT, "down", state])
    for data in state.glob("*/data"):
        shutil.rmtree(data)
    port = free_port()
    try:
        run([SCRIPT, "up", state, str(port)])
        yield port
    finally:
        run([SCRIPT, "down", state])
