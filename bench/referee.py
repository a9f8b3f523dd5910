"""Fails a run in which an output of relto's is not what its mode promises."""

from collections.abc import Mapping

from bench.driver import Rig
from bench.linkers import Linker, require_same_bytes, require_same_dwo, require_same_exports
from bench.process import BenchError
from bench.sides import Side


def check_bytes(linkers: Mapping[Side, Linker]) -> None:
    for side, linker in linkers.items():
        if side.is_relto and side.is_exact and (lld := linkers.get(side.reference)):
            require_same_bytes(lld, linker)
            require_same_dwo(lld, linker)


def check_behaviour(linkers: Mapping[Side, Linker], rig: Rig) -> None:
    """In a trial without lld, the driver must still run to its end."""
    for side, linker in linkers.items():
        if side.is_exact:
            continue
        printed = rig.output(linker.output)
        if lld := linkers.get(side.reference):
            require_same_exports(lld, linker)
            if printed != rig.output(lld.output):
                raise BenchError(f"{lld.output} and {linker.output} behave differently")
