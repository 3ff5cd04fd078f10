"""Tells at which of its own steps a script has resumed."""

from __future__ import annotations

import os
import sys
from typing import Any

from .stacks import Json

_STEP_KEYS = ("global_step", "step", "steps", "iter_num", "iteration", "num_updates")


class Resuming:
    def __init__(self) -> None:
        self._found: Json = {}
        self.saved_step: int | None = None

    def on_load(self, file: Any, loaded: Any) -> None:
        """Weights that it merely starts from are no checkpoint of this run."""
        folder = os.environ.get("MUSTER_CHECKPOINT_DIR")
        name = file if isinstance(file, (str, os.PathLike)) else getattr(file, "name", None)
        is_named = isinstance(name, (str, os.PathLike))
        path = os.path.abspath(os.fsdecode(name)) if name and is_named else ""
        keys = [it for it in _STEP_KEYS if type(loaded) is dict and type(loaded.get(it)) is int]
        found = {**self._found, "hasLoaded": True}
        if folder and path.startswith(folder + "/"):
            found["isOwnFolder"] = True
        if keys:
            found["storedStep"] = loaded[keys[0]]
        self._found = found

    def on_optimizer_state(self) -> None:
        self._found = {**self._found, "hasLoaded": True, "hasOptimizerState": True}

    def on_first_step(self, optimizer: Any) -> None:
        """Adam and its kin count their steps. On a GPU, this may wait."""
        cuda = sys.modules["torch"].cuda
        state: object = next(iter(optimizer.state.values()), {})
        count = state.get("step") if isinstance(state, dict) and self._found else None
        is_captured = getattr(count, "is_cuda", False) and cuda.is_current_stream_capturing()
        if count is not None and not is_captured and int(count) > 1:
            self._found = {**self._found, "optimizerStep": int(count) - 1}

    def json(self) -> Json:
        return {**self._found, "savedStep": self.saved_step}
