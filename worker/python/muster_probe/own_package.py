"""Lets a rank import `muster` where it is not installed."""

from __future__ import annotations

import os
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # A short run does not pay for `typing`.
if TYPE_CHECKING:
    from typing import Any

FOLDER = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "muster")


class LastResort:
    """For the end of sys.meta_path, so that any other `muster` comes first."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [os.path.dirname(FOLDER)]) if name == "muster" else None


def metric_sender() -> Any:
    """Not imported by name, since the script may have a `muster` of its own."""
    import runpy

    return runpy.run_path(os.path.join(FOLDER, "_rank.py"))["send"]
