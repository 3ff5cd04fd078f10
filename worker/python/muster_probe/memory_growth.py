"""Notices memory that grows with every step."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from typing import Any, Callable

from .stacks import Json, caller, frame_json

MOST_SAMPLES = 33
FEWEST_GAPS = 8
LONGEST_STRIDE = 256
LEAST_GROWTH = 200 << 20


def _read(path: str) -> str:
    with open(path) as file:
        return file.read()


def _own_memory() -> int:
    """Without the files that it maps, which the kernel can take back."""
    _, resident, shared = map(int, _read("/proc/self/statm").split()[:3])
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE")


def _room_on_machine() -> int:
    room = int(_read("/proc/meminfo").split("MemAvailable:")[1].split()[0]) << 10
    for line in _read("/proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        limit, used = ("limit_in_bytes", "total_rss ") if controllers else ("max", "anon ")
        parts = path.rstrip("/").split("/")
        for depth in range(1, len(parts) + 1):
            start = f"/sys/fs/cgroup/{controllers}{'/'.join(parts[:depth])}/memory."
            with suppress(OSError, ValueError, IndexError):  # It has no limit.
                taken = int(_read(start + "stat").split(used)[1].split()[0])
                room = min(room, int(_read(start + limit)) - taken)
    return room


class _Series:
    """Samples that reach ever further back, and cost ever less."""

    def __init__(self) -> None:
        self.samples: list[tuple[int, int, float]] = []  # step, bytes, time

    def steady_growth(self) -> tuple[int, int, float] | None:
        """Of the same three, over the longest recent stretch in which it has risen evenly."""
        for first in range(len(self.samples) - FEWEST_GAPS):
            stretch = self.samples[first:]
            rises = [after[1] - before[1] for before, after in zip(stretch, stretch[1:])]
            if sum(rises) < LEAST_GROWTH:
                return None
            if min(rises) * len(rises) * 3 >= sum(rises):
                return stretch[-1][0] - stretch[0][0], sum(rises), stretch[-1][2] - stretch[0][2]
        return None


class MemoryGrowth:
    def __init__(self, steps_that_may_fill_a_cache: Callable[[], int]) -> None:
        self._steps_that_may_fill_a_cache = steps_that_may_fill_a_cache
        self._host, self._gpu = _Series(), _Series()
        self._stride = 4
        self._cache_fills_until = 0
        self.next_step = self._stride
        self.found: Json | None = None

    def sample(self, step: int) -> None:
        cuda: Any = sys.modules["torch"].cuda
        self._host.samples.append((step, _own_memory(), time.monotonic()))
        if cuda.is_initialized():
            self._gpu.samples.append((step, cuda.memory_allocated(), time.monotonic()))
        if left := self._steps_that_may_fill_a_cache():
            self._cache_fills_until = step + left + 2 * self._stride
        if growth := self._gpu.steady_growth():
            size = cuda.get_device_properties(cuda.current_device()).total_memory
            self._judge(growth, size - self._gpu.samples[-1][1], on_gpu=True)
        elif growth := self._host.steady_growth():
            self._judge(growth, _room_on_machine(), on_gpu=False)
        if len(self._host.samples) == MOST_SAMPLES:
            thins = self._stride < LONGEST_STRIDE
            self._stride *= 2 if thins else 1
            for series in (self._host, self._gpu):
                series.samples = series.samples[::-2][::-1] if thins else series.samples[1:]
        self.next_step = -1 if self.found else step + self._stride

    def _judge(self, growth: tuple[int, int, float], room: int, on_gpu: bool) -> None:
        from .hoards import find_hoard

        steps, size, seconds = growth
        hoard = find_hoard(sys._getframe(), steps)
        # A dataset may keep what it has read, and then stops growing with its first pass.
        left = self._cache_fills_until - self._host.samples[-1][0]
        if hoard is None and 0 < left * size / steps < room:
            return
        name, place = hoard or ("", None)
        self.found = {
            "onGpu": on_gpu,
            "bytesPerStep": size // steps,
            "steps": steps,
            "stepSeconds": seconds / steps,
            "room": max(room, 0),
            "variable": name,
            "place": frame_json(place or caller()),
        }
