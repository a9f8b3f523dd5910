"""The repository's place, and small operations on files."""

import filecmp
import os
import shutil
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def fresh_folder(folder: Path) -> Path:
    """Makes the folder exist and be empty."""
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


def mirror(source: Path, target: Path) -> None:
    """Gives `target` the files and times of `source`. A file that is already equal stays put."""
    target.mkdir(exist_ok=True)
    wanted = {entry.name: entry for entry in os.scandir(source)}
    for extra in (path for path in target.iterdir() if path.name not in wanted):
        if extra.is_dir():
            shutil.rmtree(extra)
        else:
            extra.unlink()
    for name, entry in wanted.items():
        # relto's clean-up process may still be removing temporary files.
        with suppress(FileNotFoundError):
            (mirror if entry.is_dir() else _mirror_file)(source / name, target / name)


def _mirror_file(source: Path, target: Path) -> None:
    if not target.exists() or not filecmp.cmp(source, target):
        target.unlink(missing_ok=True)
        shutil.copy2(source, target)
    elif source.stat().st_mtime_ns != target.stat().st_mtime_ns:
        shutil.copystat(source, target)


def read_source(path: Path) -> str:
    """Reads source text in any encoding, such that `write_source` restores its bytes."""
    return path.read_bytes().decode(errors="surrogateescape")


def write_source(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(errors="surrogateescape"))
