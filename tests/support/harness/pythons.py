"""The Pythons with older PyTorches that `make test-full` installs."""

import os
from pathlib import Path

import pytest

PROGRAMS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "muster/programs"
FOLDERS = {"2.4": "old-pytorch", "2.14": "pytorch-2.14"}


def python_with_pytorch(version):
    python = PROGRAMS / FOLDERS[version] / "bin/python"
    if not python.exists():
        pytest.skip(f"`make test-full` installs PyTorch {version}")
    return python
