"""Runs a function as soon as a module has been imported, without importing it."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable

Patch = Callable[[ModuleType], object]


class _PatchingLoader:
    def __init__(self, loader: Any, patch: Patch) -> None:
        self._loader = loader
        self._patch = patch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._patch(module)


class ImportHook:
    """For sys.meta_path."""

    def __init__(self, patches: dict[str, Patch], on_any_import: Callable[[], object]) -> None:
        self._patches = patches
        self._on_any_import = on_any_import

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        self._on_any_import()
        # Taken out meanwhile, because another hook of this kind would ask us again.
        patch = self._patches.pop(name, None)
        if patch is None:
            return None
        try:
            for finder in sys.meta_path:
                spec: Any = hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
                if spec:
                    if hasattr(spec.loader, "exec_module"):
                        spec.loader = _PatchingLoader(spec.loader, patch)
                    found: ModuleSpec = spec
                    return found
            return None
        finally:
            self._patches[name] = patch
