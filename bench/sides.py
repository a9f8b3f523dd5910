"""The contestants of the ThinLTO suites: a linker, with its flags and its mode."""

from dataclasses import dataclass, replace

IMPORT_LIMIT = "-import-instr-limit=10"


@dataclass(frozen=True)
class Side:
    name: str
    is_relto: bool
    is_exact: bool = True
    flags: tuple[str, ...] = ()
    remark: str = ""  # What its rows' labels add.

    @property
    def settings(self) -> dict[str, str]:
        return {} if self.is_exact else {"RELTO_EXACT": "0"}

    @property
    def reference(self) -> "Side":
        """The lld whose output this side's must match."""
        return LIMITED_LLD if self.flags else LLD


LLD = Side("lld", is_relto=False)
EXACT = Side("exact", is_relto=True)
INEXACT = Side("inexact", is_relto=True, is_exact=False, remark="RELTO_EXACT=0")
LIMITED = Side("limited", is_relto=True, flags=("-mllvm", IMPORT_LIMIT), remark=IMPORT_LIMIT)
LIMITED_LLD = replace(
    LIMITED, name="limited-lld", is_relto=False, remark=f"lld alone with {IMPORT_LIMIT}"
)

EXACT_ONLY = (LLD, EXACT)
BOTH_MODES = (LLD, EXACT, INEXACT)
WITH_IMPORT_LIMIT = (LIMITED_LLD, LIMITED)
ALL = (*BOTH_MODES, *WITH_IMPORT_LIMIT)
