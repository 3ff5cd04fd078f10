"""Optimizer steps, and fingerprints by which replicas of a DDP model can be compared."""

from __future__ import annotations

import math
import sys
import weakref
import zlib
from collections import deque
from threading import get_ident
from typing import Any, Callable

from .calls import Calls
from .channels import CounterChannel, GroupChannel
from .groups import Groups
from .learning import first_elements, parameters_of
from .profile import Profile
from .resuming import Resuming
from .safety import guarded, note_error
from .signs import Signs
from .stacks import Json, Spot, caller, frame_json
from .step_clock import BACKWARD, FORWARD, NOT_TIMED, OTHER

MOST_OPTIMIZERS = 8
LONGEST_GAP = 1024  # steps between checkups


def _digest(value: Any) -> str:
    return f"{zlib.crc32(repr(value).encode()):08x}"


def shape_of_model(module: Any) -> Json:
    """As much as DDP demands to be equal."""
    ignored = set(getattr(module, "_ddp_params_and_buffers_to_ignore", ()))
    named = [it for it in module.named_parameters() if it[1].requires_grad and it[0] not in ignored]
    shapes = [f"{name} {list(parameter.shape)}" for name, parameter in named]
    return {
        "tensors": len(named),
        "elements": sum(parameter.numel() for _, parameter in named),
        "digest": _digest([(tuple(it.shape), str(it.dtype)) for _, it in named]),
        "shapes": [shape[:100] for shape in shapes[:12]],
    }


def _settings_of(optimizer: Any) -> dict[str, str]:
    settings = {"optimizer": type(optimizer).__name__}
    groups = optimizer.param_groups
    for index, group in enumerate(groups[:3]):
        for name, value in group.items():
            numbers = value if isinstance(value, tuple) else (value,)
            if numbers and all(isinstance(it, (int, float)) for it in numbers):
                label = name if len(groups) == 1 else f"{name} of group {index}"
                settings[label] = ", ".join(f"{it:.9g}" for it in numbers)
    return settings


def _sample_of(parameters: list[Any]) -> list[float]:
    """For some tensors, the sum of their first elements and the sum of those elements' sizes."""
    torch = sys.modules["torch"]
    plain = [it for it in parameters if type(it) is torch.nn.Parameter and it.is_floating_point()]
    if any(it.is_cuda for it in plain) and torch.cuda.is_current_stream_capturing():
        return []
    sums = [total for it in first_elements(plain) for total in (sum(it), sum(map(abs, it)))]
    return sums if all(map(math.isfinite, sums)) else []


class _Replica:
    """A module that was given to DDP. It outlives a wrapper that the script has dropped."""

    def __init__(self, wrapper: Any, channel: GroupChannel, place: Spot | None) -> None:
        self.wrapper, self.channel, self.place = weakref.ref(wrapper), channel, place
        self.was_called = False


class _Optimizer:
    def __init__(self, optimizer: Callable[[], Any], place: Spot | None) -> None:
        self.optimizer, self.place = optimizer, place
        self.steps = 0
        self.model: weakref.ref[Any] | None = None
        self.drifts_on_purpose = False

    def checkup(self, name: str, optimizer: Any, weights: list[float]) -> Json:
        found = {"settings": _settings_of(optimizer), "weights": weights}
        return {"id": name, "step": self.steps, "place": frame_json(self.place), **found}


class Training:
    def __init__(self, groups: Groups, calls: Calls) -> None:
        self._groups, self._calls = groups, calls
        self._optimizers: weakref.WeakKeyDictionary[Any, _Optimizer] = weakref.WeakKeyDictionary()
        self._models: weakref.WeakKeyDictionary[Any, _Replica] = weakref.WeakKeyDictionary()
        self._round: set[int] = set()
        self._usual, self._plain_until = _Optimizer(lambda: None, None), 0
        self._calls_at_first_step = 0
        self.steps = 0
        # During a step that a framework takes in parts, how many it has taken.
        self.parts_of_step: int | None = None
        self.saves = 0
        self.steps_alone = 0  # from the first, with no call between them
        self.thread: int | None = None
        self.step_place: Spot | None = None
        self.model: Json | None = None
        self.gradients_on: CounterChannel | None = None  # with no hooks, DDP's NCCL channel
        self.checkups: deque[Json] = deque(maxlen=6)
        self.signs, self.profile, self.resuming = Signs(), Profile(), Resuming()
        self.clock = self.profile.clock
        self.settled_wrapper: Callable[[], Any] = lambda: None  # the last that was called

    def wrapped_channels(self) -> set[str]:
        return {self.model["channel"]} if self.model else set()

    def on_model(self, wrapper: Any, module: Any, channel: GroupChannel, at: Spot | None) -> None:
        self._models[module] = _Replica(wrapper, channel, at)

    @guarded("data")
    def on_ddp_forward(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        wrapper = args[0]
        # Not `wrapper.module`, which is slow to look up.
        replica = self._models.get(wrapper._modules["module"])
        if replica is None:
            return
        if not replica.was_called:
            replica.was_called = True
            self.profile.note_call_site(FORWARD)
        self.settled_wrapper = replica.wrapper
        if wrapper.training and self.signs.data.wants_inputs():
            self.signs.data.on_inputs(replica.channel.id, (args[1:], kwargs))

    def on_backward(self, loss: Any) -> None:
        try:
            if self.steps == 0:
                self.profile.note_call_site(BACKWARD)
            self.signs.losses.on_backward(loss, self.steps + 1)
        except Exception as error:
            note_error("losses", error)

    @guarded("the step after a resume")
    def _see_first_step(self, optimizer: Any) -> None:
        self.resuming.on_first_step(optimizer)

    def on_optimizer(self, optimizer: Any) -> None:
        self.signs.data.on_optimizer()
        self.profile.start_sampling()
        if len(self._optimizers) < MOST_OPTIMIZERS:
            self._optimizers[optimizer] = _Optimizer(weakref.ref(optimizer), caller())

    def on_step(self, optimizer: Any) -> None:
        known = self._usual
        is_plain = self.steps < self._plain_until and known.optimizer() is optimizer
        if is_plain and self.clock.skip_step():
            self.steps += 1
            known.steps += 1
            if known.model and not getattr(known.model(), "require_forward_param_sync", True):
                known.drifts_on_purpose = True
        else:
            self._plain_until = 0
            self._see_step(optimizer)

    def _plan_plain_steps(self, known: _Optimizer) -> None:
        """Until a timer or a check is due, the short steps of one optimizer are only counted."""
        if len(self._optimizers) > 1 or self.parts_of_step or self.steps_alone == self.steps:
            return
        next_checkup = min(1 << known.steps.bit_length(), known.steps | (LONGEST_GAP - 1))
        due = [self.profile.next_timed(self.steps), self.steps + next_checkup - known.steps]
        if self.signs.memory.next_step > self.steps:
            due.append(self.signs.memory.next_step)
        self._usual, self._plain_until = known, min(due) - 1

    def _see_step(self, optimizer: Any) -> None:
        self.clock.after_backward = NOT_TIMED
        if self.parts_of_step is not None:
            self.parts_of_step += 1
            if self.parts_of_step > 1:
                self.clock.enter(OTHER)
                return
            self._round.clear()
        # Several optimizers, or one inside another, make one step between them.
        if not self._round or id(optimizer) in self._round:
            self._round.clear()
            self.steps += 1
            self.thread = get_ident()
            self.profile.on_step(self.steps, optimizer)
            if self.steps == 1:
                self._see_first_step(optimizer)
            if self.steps_alone == self.steps - 1:
                self._see_if_alone()
            if self.steps == self.signs.memory.next_step:
                self.signs.sample_memory(self.steps)
        else:
            self.clock.enter(OTHER)
        self._round.add(id(optimizer))
        known = self._optimizers.get(optimizer)
        if known is None:
            self.signs.learning.has_learnt = True  # as far as can be told
            return
        known.steps += 1
        if known.steps & (known.steps - 1) == 0 or known.steps % LONGEST_GAP == 0:
            self._check_up(optimizer, known)
            self.signs.check_up(optimizer, known.steps, known.place)
        elif known.model and not getattr(known.model(), "require_forward_param_sync", True):
            known.drifts_on_purpose = True
        if not self.clock.is_timing:
            self._plan_plain_steps(known)

    def _see_if_alone(self) -> None:
        if self.steps == 1:
            self._calls_at_first_step = self._groups.count()
            self.step_place = caller()
        if self._groups.count() == self._calls_at_first_step:
            self.steps_alone = self.steps

    @guarded("replicas")
    def _check_up(self, optimizer: Any, known: _Optimizer) -> None:
        optimized = set(map(id, parameters_of(optimizer)))
        for module, replica in list(self._models.items()):
            wrapper = replica.wrapper()
            if wrapper is None and replica.was_called:
                continue
            ignored = set(getattr(module, "_ddp_params_and_buffers_to_ignore", ()))
            named = module.named_parameters()
            shared = {name: it for name, it in named if id(it) in optimized and name not in ignored}
            if shared:
                known.model = replica.wrapper
                # A step under no_sync, or a hook such as local SGD's, lets replicas drift.
                known.drifts_on_purpose |= not getattr(wrapper, "require_forward_param_sync", True)
                known.drifts_on_purpose |= bool(getattr(wrapper, "_comm_hooks", None))
                checkup = self._checkup(optimizer, known, replica.channel, shared)
                if not replica.was_called:
                    checkup["unusedWrapper"] = frame_json(replica.place)
                self.checkups.append(checkup)
                return
        self._check_up_without_ddp(optimizer, known)

    def _check_up_without_ddp(self, optimizer: Any, known: _Optimizer) -> None:
        """A script that averages its own gradients. Tensor parallelism can look the same, so only
        the settings are compared."""
        parameters = parameters_of(optimizer)
        size = sum(it.numel() * it.element_size() for it in parameters)
        if not self.model and self._calls.bytes_reduced >= known.steps * size > 0:
            identity = (self._groups.count(), known.steps, [tuple(it.shape) for it in parameters])
            self.checkups.append(known.checkup(_digest(identity), optimizer, []))

    def _checkup(
        self, optimizer: Any, known: _Optimizer, channel: GroupChannel, shared: dict[str, Any]
    ) -> Json:
        channel.catch_up()
        trained = [it for it in shared.values() if it.requires_grad]
        # Under Join one step number comes at different times, and ZeRO gives ranks other tensors.
        identity = (channel.id, channel.entered, known.steps, list(shared))
        weights = [] if known.drifts_on_purpose else _sample_of(trained)
        return known.checkup(_digest(identity), optimizer, weights)
