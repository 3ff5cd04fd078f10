"""Notices a loss that is NaN or infinite, and never waits for a GPU to tell."""

from __future__ import annotations

import math
import sys
from collections import deque
from typing import Any, Callable

from .stacks import Json, Spot, caller, frame_json

SLOTS = 128
# No float32 that a loss is likely to be.
UNWRITTEN = -(2.0**127)
# More than a gradient scaler skips while it finds its scale.
LONGEST_RUN = 64


def _is_power_of_two(number: int) -> bool:
    return number > 0 and number & (number - 1) == 0


class _Mailbox:
    """Pinned memory, into which a GPU copies each loss when it gets there."""

    def __init__(self) -> None:
        torch = sys.modules["torch"]
        self._memory = torch.empty(SLOTS, dtype=torch.float32, device="cpu", pin_memory=True)
        self._free = list(self._memory.fill_(UNWRITTEN).unbind())
        self._posted: deque[tuple[Any, int, Spot | None]] = deque()

    def post(self, loss: Any, step: int, place: Spot | None) -> None:
        if self._free:
            slot = self._free.pop()
            slot.copy_(loss.detach().reshape(()), non_blocking=True)
            self._posted.append((slot, step, place))

    def take(self, see: Callable[[float, int, Spot | None], None]) -> None:
        while self._posted and (value := self._posted[0][0].item()) != UNWRITTEN:
            slot, step, place = self._posted.popleft()
            self._free.append(slot.fill_(UNWRITTEN))
            see(value, step, place)


class Losses:
    def __init__(self, are_weights_finite: Callable[[], bool]) -> None:
        self._are_weights_finite = are_weights_finite
        self._mailbox: _Mailbox | None = None
        self._first: Json | None = None  # that is not finite, since the last that was
        self._run = 0
        self._step_checked = 0
        self.count = 0

    def on_backward(self, loss: Any, step: int) -> None:
        """`step` is the one that this leads to."""
        self.count += 1
        torch = sys.modules["torch"]
        if type(loss) is not torch.Tensor or loss.numel() != 1 or not loss.is_floating_point():
            return
        if self._first and self._first["harm"] != "None":
            return
        if loss.is_cpu:
            if not math.isfinite(value := loss.item()):
                self._see(value, step, caller())
            elif self._first:
                self._see(value, step, None)
            self._step_checked = step
        elif loss.is_cuda:
            if torch.cuda.is_current_stream_capturing():
                return
            self._mailbox = self._mailbox or _Mailbox()
            self._mailbox.take(self._see)
            self._mailbox.post(loss, step, caller())

    def _see(self, value: float, step: int, place: Spot | None) -> None:
        first, is_new_step = self._first, step != self._step_checked
        self._step_checked = step
        if first and first["harm"] != "None":
            return
        if math.isfinite(value):
            self._run = 0
            if first and step > first["step"]:
                self._first = None
            return
        self._run += 1
        if first is None:
            kind = "NaN" if math.isnan(value) else "infinite"
            self._first = {"step": step, "kind": kind, "place": frame_json(place), "harm": "None"}
        elif (
            is_new_step
            and _is_power_of_two(step - first["step"])
            and not self._are_weights_finite()
        ):
            self._first = {**first, "harm": "Weights"}
        elif self._run >= LONGEST_RUN and step == first["step"]:
            self._first = {**first, "harm": "NoSteps"}

    def json(self) -> Json:
        return {"lossChecked": self._step_checked, "badLoss": self._first}
