"""What a rank uses of its CPUs, its memory and its GPU."""

from __future__ import annotations

import functools
import os
import sys
import time
from contextlib import suppress
from typing import Any

from .stacks import Json
from .worker import Worker


@functools.lru_cache(maxsize=None)
def _nvml_device(uuid: str) -> tuple[Any, Any] | None:
    import ctypes  # PyTorch has imported it by now.

    with suppress(OSError, AttributeError):
        nvml, handle = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
        name = f"GPU-{uuid}".encode()
        if not (nvml.nvmlInit_v2() or nvml.nvmlDeviceGetHandleByUUID(name, ctypes.byref(handle))):
            return nvml.nvmlDeviceGetUtilizationRates, handle
    return None


def _gpu_use(uuid: str) -> float | None:
    import ctypes

    device, percents = _nvml_device(uuid), (ctypes.c_uint * 2)()
    return None if device is None or device[0](device[1], percents) else percents[0] / 100


def _numbers_in(path: str) -> list[int]:
    with suppress(OSError), open(path) as file:
        return list(map(int, file.read().split()))
    return []


class SystemUse:
    def __init__(self) -> None:
        self._first: tuple[float, ...] | None = None  # CPU time used and waited for, and when
        self._figures: Json = {}
        self._uuid = ""
        self._use: float | None = None
        self._asker: Worker[float] = Worker(_gpu_use)

    def sample(self, gpu: int | None) -> None:
        """From the thread that trains, between two steps."""
        schedule, memory = map(_numbers_in, ("/proc/thread-self/schedstat", "/proc/self/statm"))
        times = time.process_time(), schedule[1] / 1e9 if schedule else 0, time.monotonic()
        self._first = self._first or times
        figures = {
            "cpuSeconds": times[0] - self._first[0],
            "cpuWaitSeconds": times[1] - self._first[1],
            "sampledFor": times[2] - self._first[2],
            "cpus": len(os.sched_getaffinity(0)),
            "memory": memory[1] * os.sysconf("SC_PAGE_SIZE"),
        }
        if gpu is not None:
            cuda = sys.modules["torch"].cuda
            figures["gpuMemory"] = cuda.memory_reserved(gpu)
            self._uuid = self._uuid or str(getattr(cuda.get_device_properties(gpu), "uuid", ""))
        self._figures = figures

    def look_at_gpu(self) -> None:
        """From a thread of the probe, since a driver may take its time."""
        if self._uuid:
            self._use = self._asker.ask(self._uuid)

    def json(self) -> Json:
        return {**self._figures, "gpuUse": self._use}
