"""Whether a process that started now would load the same code as this one has."""

from __future__ import annotations

import contextlib
import os
import sys

from .program import Doubt, is_library, shown


def module_files() -> dict[str, str]:
    files = {}
    for name, module in list(sys.modules.items()):
        # A module that loads lazily would do so on any ordinary access.
        with contextlib.suppress(AttributeError, KeyError):
            spec = object.__getattribute__(module, "__dict__")["__spec__"]
            if spec.has_location:
                files[name] = spec.origin
    return files


def _stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _names_in(folder: str) -> set[str]:
    try:
        return set(os.listdir(folder or ".")) - {"__pycache__"}
    except OSError:
        return set()


class DiskState:
    """Made before the imports, so that a package that is installed during them is noticed."""

    def __init__(self) -> None:
        self._working_dir = os.getcwd()
        self._listings = {folder: _names_in(folder) for folder in sys.path}
        self._stamps = {sys.executable: _stamp(sys.executable)}

    def add(self, file: str) -> None:
        self._stamps.setdefault(file, _stamp(file))

    def add_modules(self) -> None:
        for file in module_files().values():
            self.add(file)

    def check(self) -> None:
        if _stamp(self._working_dir)[:1] != _stamp(".")[:1]:
            raise Doubt("the working directory has been replaced")
        for folder, before in self._listings.items():
            for name in sorted(before ^ _names_in(folder)):
                path = os.path.join(folder, name)
                # The script's folder also gains logs and checkpoints, and a `wandb`.
                is_module = name.endswith(".py") or os.path.exists(f"{path}/__init__.py")
                if is_library(folder) or (is_module and name.partition(".")[0] in sys.modules):
                    raise Doubt(f"{shown(path)} has been added or removed")
        for file, stamp in self._stamps.items():
            if _stamp(file) != stamp:
                raise Doubt(f"{shown(file)} has changed")
