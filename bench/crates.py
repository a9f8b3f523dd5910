"""Downloads source code with cargo, through a throw-away manifest."""

import os
import tempfile
from pathlib import Path

from bench.process import run


def fetch(name: str, version: str) -> Path:
    """Returns cargo's own copy of the crate, which must not be changed."""
    with tempfile.TemporaryDirectory() as folder:
        manifest = Path(folder, "Cargo.toml")
        manifest.write_text(
            '[package]\nname = "download"\nversion = "0.0.0"\nedition = "2021"\n'
            '[lib]\npath = "lib.rs"\n[workspace]\n'
            f'[dependencies]\n{name} = {{ version = "={version}", default-features = false }}\n'
        )
        run(["cargo", "metadata", "--format-version=1", "--manifest-path", manifest])
    # The listing leaves out a crate that has no library.
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    # A version may end in `+` and that of the library inside.
    found = home.glob(f"registry/src/*/{name}-{version}*")
    return next(path for path in found if path.name.partition("+")[0] == f"{name}-{version}")
