"""Runs a function as soon as a module has been imported, without importing it."""

from __future__ import annotations

import sys
from _thread import get_ident
from importlib.machinery import ModuleSpec, PathFinder

from .outset import PATH

TYPE_CHECKING = False  # A short run does not pay for `typing`.
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any, Callable

    Patch = Callable[[ModuleType], object]


class _PatchingLoader:
    def __init__(self, loader: Any, hook: ImportHook) -> None:
        self._loader, self._hook = loader, hook

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self._loader
        # Not in find_spec, during which no other thread can import.
        if prelude := self._hook.preludes.get(name):
            prelude()
        self._loader.exec_module(module)
        if patch := self._hook.patches.get(name):
            patch(module)


class ImportHook:
    """For sys.meta_path. A module's prelude runs before it, and its patch after."""

    def __init__(self, on_any_import: Callable[[], object]) -> None:
        self.preludes: dict[str, Callable[[], object]] = {}
        self.patches: dict[str, Patch] = {}
        self.own_thread: int | None = None  # while it loads the probe
        self._on_any_import = on_any_import
        self._asking: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        # The script's folder may have a signal.py of its own.
        if self.own_thread == get_ident() and name not in sys.builtin_module_names:
            return PathFinder.find_spec(name, path or PATH)
        self._on_any_import()
        if (name not in self.patches and name not in self.preludes) or name in self._asking:
            return None
        self._asking.add(name)  # Another hook of this kind would ask us again.
        try:
            for finder in sys.meta_path:
                spec: Any = hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
                if spec:
                    if hasattr(spec.loader, "exec_module"):
                        spec.loader = _PatchingLoader(spec.loader, self)
                    found: ModuleSpec = spec
                    return found
            return None
        finally:
            self._asking.discard(name)
