"""The repository's place, and small operations on files."""

import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def fresh_folder(folder: Path) -> Path:
    """Makes the folder exist and be empty."""
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


def read_source(path: Path) -> str:
    """Reads source text in any encoding, such that `write_source` restores its bytes."""
    return path.read_bytes().decode(errors="surrogateescape")


def write_source(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(errors="surrogateescape"))
