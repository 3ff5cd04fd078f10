"""How far the GPU has come, from events in its streams. The host's own line says little of that."""

from __future__ import annotations

import functools
import os
import sys
from collections import deque
from threading import get_ident
from typing import Any, NamedTuple

from .safety import guarded
from .threads import own_threads
from .worker import Worker

MOST_MARKS = 8192  # in one stream, between two looks
_NOT_READY = 600
_RELAXED_CAPTURE = 2
# Never freed, since a forked child that destroyed an event would call CUDA.
_events: list[Any] = []


@guarded("the GPU")
def name_of(index: int) -> str:
    """What tells a GPU from the others of its machine."""
    variables = ["CUDA_VISIBLE_DEVICES"]
    if getattr(sys.modules["torch"].version, "hip", None):
        # HIP's numbers count among the GPUs that ROCr has left.
        hip = "HIP_VISIBLE_DEVICES"
        variables = [hip if hip in os.environ else variables[0], "ROCR_VISIBLE_DEVICES"]
    name = str(index)
    for variable in variables:
        visible = os.environ.get(variable, "").split(",")
        if visible[0] and name.isdigit() and int(name) < len(visible):
            name = visible[int(name)]
    uuid = str(getattr(sys.modules["torch"].cuda.get_device_properties(index), "uuid", ""))
    return name if uuid in name else f"{name} ({uuid})"


@functools.lru_cache(maxsize=None)
def _runtime() -> Any:
    """CUDA's own calls release the GIL, which PyTorch's may not."""
    import ctypes  # PyTorch has imported it by now, and has loaded the runtime for all to see.

    runtime = ctypes.CDLL(None)
    for call in (runtime.cudaEventQuery, runtime.cudaStreamQuery):
        call.argtypes = [ctypes.c_void_p]
    return runtime


def _is_ready(status: int) -> bool:
    if status not in (0, _NOT_READY):
        raise RuntimeError(f"CUDA error {status}")
    return status == 0


class Mark:
    __slots__ = ("ends_wait", "event", "is_reached", "step", "stream")

    def __init__(self, stream: _Stream, event: Any, ends_wait: bool, step: int) -> None:
        self.stream, self.event, self.step = stream, event, step
        self.ends_wait = ends_wait  # whether the stream waits for peers just before it
        self.is_reached = False


class _Stream:
    def __init__(self, device: int) -> None:
        self.stream = sys.modules["torch"].cuda.current_stream(device)
        self.ahead: deque[Mark] = deque()
        self.spare_events: list[Any] = []
        self.task = -1  # the backward pass whose gradients it is going to wait for

    def catch_up(self) -> list[Mark]:
        marks = list(self.ahead)
        low, high = 0, len(marks)
        while low < high:
            middle = (low + high) // 2
            is_reached = _is_ready(_runtime().cudaEventQuery(marks[middle].event.cuda_event))
            low, high = (middle + 1, high) if is_reached else (low, middle)
        for mark in marks[:low]:
            self.ahead.popleft().is_reached = True
            self.spare_events.append(mark.event)
        return marks[:low]


class GpuState(NamedTuple):
    is_busy: bool
    is_waiting: bool  # for peers


class Gpu:
    def __init__(self) -> None:
        self.device: int | None = None  # of the latest call
        self.step = 0  # the last that the GPU has finished
        self.progress = 0
        self.state: GpuState | None = None  # as of the last look, if that had an answer
        self._streams: dict[tuple[int, int], _Stream] = {}
        self._devices_of_threads: dict[int, int] = {}
        self._worker: Worker[GpuState] = Worker(self._query)

    @guarded("the GPU")
    def is_capturing(self) -> bool:
        return bool(sys.modules["torch"]._C._cuda_isCurrentStreamCapturing())

    @guarded("the GPU")
    def mark(self, ends_wait: bool = False, task: int = -1, step: int = 0) -> Mark | None:
        """Puts an event into the current stream."""
        torch, device = sys.modules["torch"], self.device
        if device is None:
            return None
        handle = torch._C._cuda_getCurrentRawStream(device)
        if handle and self.is_capturing():
            return None
        stream = self._streams.get((device, handle))
        if stream is None:
            stream = self._streams[device, handle] = _Stream(device)
        if len(stream.ahead) >= MOST_MARKS:
            return None
        if not stream.spare_events:
            _events.append(torch.cuda.Event())
            stream.spare_events.append(_events[-1])
        event = stream.spare_events.pop()
        event.record(stream.stream)
        mark = Mark(stream, event, ends_wait or stream.task not in (-1, task), step)
        stream.task = task
        stream.ahead.append(mark)
        return mark

    def look(self) -> None:
        self.state = self._worker.ask() if self._streams else None

    @guarded("the GPU")
    def prepare_thread(self) -> None:
        """So that its queries make no context on GPU 0, and spoil no other thread's capture."""
        is_prepared = self._devices_of_threads.get(get_ident()) == self.device
        if self.device is None or is_prepared or get_ident() not in own_threads:
            return
        import ctypes

        _runtime().cudaSetDevice(self.device)
        _runtime().cudaThreadExchangeStreamCaptureMode(ctypes.byref(ctypes.c_int(_RELAXED_CAPTURE)))
        self._devices_of_threads[get_ident()] = self.device

    @guarded("the GPU")
    def _query(self) -> GpuState:
        self.prepare_thread()
        streams = list(self._streams.values())
        for stream in streams:
            reached = stream.catch_up()
            self.progress += len(reached)
            self.step = max([self.step, *(mark.step for mark in reached)])
        next_marks = [it.ahead[0] for it in streams if it.ahead]
        if next_marks:
            return GpuState(True, any(mark.ends_wait for mark in next_marks))
        is_busy = self._is_default_stream_busy()
        return GpuState(is_busy, is_busy and any(it.task != -1 for it in streams))

    @staticmethod
    def _is_default_stream_busy() -> bool:
        import ctypes

        # This fails, and does no harm, whenever the query would spoil a capture.
        if _runtime().cudaStreamIsCapturing(None, ctypes.byref(ctypes.c_int())) != 0:
            return False
        return not _is_ready(_runtime().cudaStreamQuery(None))
