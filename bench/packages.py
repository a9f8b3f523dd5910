"""Installs the Debian packages that only some suites need."""

from bench.files import ROOT
from bench.process import run


def need_packages(*needs: str) -> None:
    """Each need is `COMMAND_OR_FILE:PACKAGE`, as in `scripts/setup.sh`."""
    run(["bash", "-c", '. scripts/setup.sh && need_packages "$@"', "-", *needs], ROOT)
