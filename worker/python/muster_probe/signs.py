"""What may be wrong with training that goes on. worker/protocol/training_signs.h declares it."""

from __future__ import annotations

import math
import os
import sys
import weakref
from typing import Any

from .data_order import DataOrder
from .learning import Learning, first_elements, parameters_of
from .losses import Losses
from .memory_growth import MemoryGrowth
from .safety import guarded
from .stacks import Json, Spot, frame_json

MOST_WRITES = 12


class Signs:
    def __init__(self) -> None:
        self.data = DataOrder()
        self.losses = Losses(self._are_weights_finite)
        self.learning = Learning()
        self.memory = MemoryGrowth(self.data.batches_left_of_first_pass)
        self.joined_at: Spot | None = None
        self._optimizers: weakref.WeakSet[Any] = weakref.WeakSet()
        self._writes: dict[Spot, Json] = {}

    @guarded("weights")
    def check_up(self, optimizer: Any, steps: int, place: Spot | None) -> None:
        self._optimizers.add(optimizer)
        cuda = sys.modules["torch"].cuda
        is_capturing = cuda.is_initialized() and cuda.is_current_stream_capturing()
        if not self.learning.has_learnt and not is_capturing:
            self.learning.check(optimizer, steps, place, self.losses.count)

    @guarded("memory")
    def sample_memory(self, step: int) -> None:
        self.memory.sample(step)

    def _are_weights_finite(self) -> bool:
        samples = [it for each in self._optimizers for it in first_elements(parameters_of(each))]
        return all(math.isfinite(value) for sample in samples for value in sample)

    def on_write(self, file: Any, step: int, place: Spot | None) -> None:
        """Each line's first is enough."""
        if place is None or place in self._writes or not isinstance(file, (str, os.PathLike)):
            return
        path = os.path.abspath(os.fsdecode(file))
        if path.startswith(("/proc/", "/sys/")) or os.path.dirname(path) in ("/dev", "/dev/fd"):
            return
        if len(self._writes) < MOST_WRITES and not path.endswith((".lock", ".pid")):
            self._writes[place] = {"path": path, "step": step, "place": frame_json(place)}

    def json(self) -> Json:
        return {
            **self.data.found,
            **self.losses.json(),
            "idleOptimizer": None if self.learning.has_learnt else self.learning.found,
            "growth": self.memory.found,
            "joinedAt": frame_json(self.joined_at),
            "writes": list(self._writes.values()),
        }
