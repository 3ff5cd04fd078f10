"""Whether a rank moves, and whether it waits for its peers, from one look to the next."""

from __future__ import annotations

from collections import deque

from . import stacks
from .calls import Calls
from .channels import CounterChannel
from .focus import Focus
from .gpu import Gpu
from .groups import Groups, has_hooks
from .pace import Pace
from .stacks import Trail
from .training import Training


class Motion:
    def __init__(self, groups: Groups, calls: Calls, gpu: Gpu, training: Training) -> None:
        self._groups, self._calls, self._gpu, self._training = groups, calls, gpu, training
        self._pulse: tuple[object, ...] = ()
        self.pace = Pace()
        self.moves = self.still_ticks = self.gpu_busy_ticks = 0
        self.trails: deque[Trail] = deque(maxlen=8)  # since it last moved

    def moved(self) -> None:
        self.still_ticks = self.gpu_busy_ticks = 0
        self.moves += 1
        self.trails.clear()

    def _of_host(self) -> tuple[int, int, int]:
        return self._training.steps, self._groups.count(), self._calls.replays

    def has_moved_since_pulse(self) -> bool:
        return self._pulse[0] != self._of_host()

    def has_stayed_at(self, trail: Trail) -> bool:
        return all(it == trail for it in list(self.trails)[-3:])

    def feel_pulse(self, stage: str) -> None:
        # A GPU works through its queue while Python waits.
        recorders = {it.recorder.name: it.recorder for it in self._counted("nccl")}
        on_gpu = [it.counters() for it in recorders.values()], self._gpu.progress
        pulse = (self._of_host(), on_gpu, stage)
        if pulse != self._pulse:
            self._pulse = pulse
            return self.moved()
        self.still_ticks += 1
        is_busy = self._gpu.state and self._gpu.state.is_busy
        self.gpu_busy_ticks = self.gpu_busy_ticks + 1 if is_busy else 0

    def _counted(self, backend: str) -> list[CounterChannel]:
        """The channels whose calls from C++ only the flight recorder knows."""
        counted = [it for it in self._groups.numbered() if isinstance(it, CounterChannel)]
        recorded = [it for it in counted if it.is_recorded is not False and not it.is_closed]
        return [it for it in recorded if it.backend == backend]

    def _is_waiting(self, focus: Focus) -> bool:
        held = self._calls.awaited.get(focus.thread), self._calls.inside.get(focus.thread)
        if focus.is_in_hook and held != (None, None):
            return True
        if not self._groups.channels:
            return False
        is_in_backward = stacks.is_in_backward(focus.trail)
        if has_hooks():
            is_in_torch = is_in_backward or stacks.is_in_distributed_code(focus.trail)
            is_gpu_waiting = bool(self._gpu.state and self._gpu.state.is_waiting)
            return (self._calls.drop_ended_works() and is_in_torch) or is_gpu_waiting
        on_gpu, on_cpu = self._counted("nccl"), self._counted("gloo")
        if on_gpu:
            return on_gpu[0].recorder.may_have_unfinished()
        return is_in_backward and (not on_cpu or on_cpu[0].recorder.may_have_unfinished())

    def sample_pace(self, focus: Focus) -> bool:
        """Gives whether it waits for peers."""
        is_waiting, on_gpu = self._is_waiting(focus), self._gpu.state
        step = self._gpu.step if on_gpu and has_hooks() else self._training.steps
        self.pace.sample(step, is_waiting, focus.trail, bool(on_gpu and on_gpu.is_busy))
        return is_waiting
