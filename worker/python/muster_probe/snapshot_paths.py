"""Has a job that runs in a snapshot import from it, where Python was told of the original.

That is so after `pip install -e`, and when PYTHONPATH names the project.
"""

from __future__ import annotations

import os
import sys


def prefer_snapshot() -> None:
    original, copy = os.environ.get("MUSTER_COPY_OF"), os.environ.get("MUSTER_COPY")
    if not original or not copy:
        return
    top, own = os.path.realpath(original), os.path.realpath(copy)

    def is_original(path: str) -> bool:
        real = os.path.realpath(path) + os.sep
        return real.startswith(top + os.sep) and not real.startswith(own + os.sep)

    def moved(path: str) -> str:
        if not os.path.isabs(path) or not is_original(path):
            return path
        if "site-packages" in path or any(path.startswith(it + os.sep) for it in prefixes):
            sys.dont_write_bytecode = True  # An environment stays where it is, and unchanged.
            return path
        there = os.path.normpath(os.path.join(own, os.path.relpath(os.path.realpath(path), top)))
        return there if os.path.exists(there) or os.path.exists(there + ".py") else path

    prefixes = [it for it in (sys.prefix, sys.base_prefix) if is_original(it)]
    sys.path[:] = [moved(entry) for entry in sys.path]
    for name, module in list(sys.modules.items()):
        if not name.startswith("__editable___"):  # as setuptools calls its finders
            continue
        mapping = getattr(module, "MAPPING", {})
        mapping.update({package: moved(path) for package, path in mapping.items()})
        for paths in getattr(module, "NAMESPACES", {}).values():
            paths[:] = [moved(path) for path in paths]
