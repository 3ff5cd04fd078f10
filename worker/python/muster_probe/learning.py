"""Notices optimizers that step, and change nothing."""

from __future__ import annotations

import math
from typing import Any

from .stacks import Json, Spot, frame_json

# A warm-up, or a gradient scaler that skips steps inside a fused optimizer, is over by then.
STEPS_WITHOUT_GRADIENTS = 32
STEPS_WITHOUT_CHANGE = 64
SAMPLED_TENSORS = 8
SAMPLED_ELEMENTS = 128


def parameters_of(optimizer: Any) -> list[Any]:
    return [it for group in optimizer.param_groups for it in group["params"]]


def _local(parameter: Any) -> Any:
    return getattr(parameter, "_local_tensor", parameter).detach()


def elements_of(tensor: Any) -> Any:
    """In the order of its memory, so that one in `channels_last` is not copied."""
    by_stride = sorted(range(tensor.dim()), key=tensor.stride, reverse=True)
    return tensor.detach().permute(by_stride).reshape(-1)


def first_elements(parameters: list[Any]) -> list[list[float]]:
    """Of a few. On a GPU, this waits."""
    chosen = parameters[:: math.ceil(len(parameters) / SAMPLED_TENSORS) or 1]
    readable = [it for it in chosen if it.is_floating_point() and it.device.type in ("cpu", "cuda")]
    held = [it for it in map(_local, readable) if it.untyped_storage().size() > 0]
    return [elements_of(it)[:SAMPLED_ELEMENTS].tolist() for it in held]


def _sums(parameters: list[Any]) -> list[float] | None:
    """Of every element, where that needs no wait."""
    if not all(it.is_cpu and it.is_floating_point() for it in parameters):
        return None
    held = [it for it in map(_local, parameters) if it.untyped_storage().size() > 0]
    return [float(total) for it in held for total in (it.sum(), it.norm())]


class Learning:
    """One optimizer that learns speaks for all: another may be waiting its turn."""

    def __init__(self) -> None:
        self._at_first: dict[int, object] = {}
        self._had_gradients = self._had_rate = False
        self.has_learnt = False
        self.found: Json | None = None

    def check(self, optimizer: Any, steps: int, place: Spot | None, backwards: int) -> None:
        parameters = parameters_of(optimizer)
        self._had_gradients |= any(it.grad is not None for it in parameters)
        rates = [group.get("lr", 1) for group in optimizer.param_groups]
        self._had_rate |= any(not isinstance(it, (int, float)) or it != 0 for it in rates)
        sums = _sums(parameters)
        state = first_elements(parameters), sums
        self.has_learnt = self._at_first.setdefault(id(optimizer), state) != state
        if not self._had_gradients and steps >= STEPS_WITHOUT_GRADIENTS:
            cause = "NoGradients" if backwards else "NoBackward"
        elif steps >= STEPS_WITHOUT_CHANGE and (sums is not None or not self._had_rate):
            cause = "Unknown" if self._had_rate else "NoRate"
        else:
            cause = ""
        if cause and state[0] and not self.found:
            self.found = {"cause": cause, "steps": steps, "place": frame_json(place)}
