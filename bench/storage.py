"""Runs a real server that only stores files, on loopback and with nothing in it."""

import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.cluster import LOOPBACK, free_port
from bench.files import ROOT, fresh_folder
from bench.process import BenchError, run

SCRIPT = ROOT / "scripts/storage-server.sh"


def http_settings(port: int) -> dict[str, str]:
    return {"RELTO_REMOTE": f"http://{LOOPBACK}:{port}/relto"}


def s3_settings(port: int) -> dict[str, str]:
    return {
        "RELTO_REMOTE": "s3://cache/relto",
        "AWS_ENDPOINT_URL_S3": f"http://{LOOPBACK}:{port}",
        "AWS_ACCESS_KEY_ID": "relto",
        "AWS_SECRET_ACCESS_KEY": "relto-secret",
        "AWS_SESSION_TOKEN": "",
    }


@contextmanager
def storage(kind: str, folder: Path) -> Iterator[int]:
    """Gives the port of an `http` or an `s3` server."""
    run([SCRIPT, "install"])
    port = free_port()
    with subprocess.Popen([SCRIPT, kind, fresh_folder(folder), str(port)]) as server:
        try:
            while not _is_ready(port):
                if server.poll() is not None:
                    raise BenchError(f"the {kind} server did not start")
                time.sleep(0.1)
            yield port
        finally:
            server.terminate()


def _is_ready(port: int) -> bool:
    """nginx has no such file, and MinIO answers 503 until it is ready."""
    try:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        opener.open(f"http://{LOOPBACK}:{port}/minio/health/cluster").close()
    except urllib.error.HTTPError as error:
        return error.code == 404
    except OSError:
        return False
    return True
