"""Follows a group's calls through PyTorch's own hooks, which announce those of C++ too."""

from __future__ import annotations

import functools
import sys
from threading import get_ident
from time import time_ns
from types import FrameType
from typing import Any, Optional, Tuple

from . import stacks
from .calls import bytes_in
from .channels import Call, GroupChannel
from .groups import Group
from .probe import Probe
from .safety import note_error
from .stacks import Json, Spot, own_place
from .step_clock import NOT_TIMED, WAITING

# Below PyTorch's own, so that its flight recorder notes a call between our two hooks.
HOOK_ID = -0x6D757374
# By the start of PyTorch's name for it.
_OPS = {
    **{"ALLREDUCE": "all_reduce", "ALLGATHER": "all_gather", "ALLTOALL": "all_to_all"},
    **{it.upper(): it for it in ("reduce_scatter", "reduce", "broadcast", "gather", "scatter")},
    **{it.upper(): it for it in ("barrier", "send", "recv", "reconfigure")},
}
_C10D = "/torch/distributed/distributed_c10d.py"
_SIZED = ("all_reduce", "all_gather", "broadcast", "reduce", "reduce_scatter")
_ROOTLESS = ("all_reduce", "all_gather", "reduce_scatter", "all_to_all")
_REPEATED = ("all_reduce", "all_gather", "reduce_scatter")
MOST_PATTERNS = 1024

_Origin = Tuple[Optional[FrameType], Optional[Spot], int]  # the caller, its line, its backward pass

_ops_by_number: dict[int, str] = {}  # PyTorch's own values are slow to hash and compare.


def _op_of(kind: Any) -> str:
    op = next((op for start, op in _OPS.items() if kind.name.startswith(start)), "")
    _ops_by_number[kind.value] = op
    return op


@functools.lru_cache(maxsize=1024)
def _hands_out_work(file: str) -> bool:
    """Whether a call from there is the script's own to wait for."""
    return file.endswith(_C10D) or bool(file and not stacks.is_pytorch(file))


class _Hooks:
    def __init__(self, probe: Probe, group: Group) -> None:
        self._probe, self._group = probe, group
        torch = sys.modules["torch"]
        self._current_task, self._strided = torch._C._current_graph_task_id, torch.strided
        self._queue_callback = torch.autograd.Variable._execution_engine.queue_callback
        self._timed_task = -1
        self._patterns: dict[object, Json] = {}
        self._outer_parts: dict[int, int] = {}  # by thread, in a call that is not async
        self._threads: set[int] = set()  # that have been in these hooks
        self._backward: tuple[int, Spot | None] = (-1, None)
        self._barriers: dict[int, tuple[list[int | None], int]] = {}  # by thread: counts, and when

    def before(self, args: Any) -> None:
        """Most calls repeat an earlier one of their line, and are copied from that."""
        try:
            probe, frame, task = self._probe, sys._getframe().f_back, self._current_task()
            place = own_place(frame) if task == -1 else self._place_of_backward(task, frame)
            tensors, thread, is_async = args.input_tensors, get_ident(), args.async_op
            key = pattern = None
            if len(tensors) == 1 and not self._barriers:
                tensor = tensors[0]
                site = frame and (id(frame.f_code), frame.f_lasti)
                size = tensor.nbytes if tensor.layout is self._strided else None
                key = args.name.value, place, site, task == -1, thread, size, tensor.get_device()
                pattern = self._patterns.get(key)
            call = pattern and probe.calls.repeat(pattern, task, is_async)
            if not call:
                call = self._begin(args, frame, place, task)
                if call and key:
                    self._learn(key, call, args)
            if call:
                if not call.implicit:
                    probe.see_exception()
                if call.op == "all_reduce" and not call.channel.members:
                    probe.calls.bytes_reduced += call.bytes or 0
            if probe.training.clock.is_timing and (call or thread in self._barriers):
                self._time(thread, task, is_async)
        except Exception as error:
            note_error("collectives", error)

    def _learn(self, key: object, call: Call, args: Any) -> None:
        if call.op in _REPEATED and len(args.output_tensors) <= 1 and not call.thread_name:
            if len(self._patterns) >= MOST_PATTERNS:
                self._patterns.clear()
            self._patterns[key] = call.pattern()

    def _begin(
        self, args: Any, frame: FrameType | None, place: Spot | None, task: int
    ) -> Call | None:
        calls, group, kind, thread = self._probe.calls, self._group, args.name, get_ident()
        op = _ops_by_number.get(kind.value) or _op_of(kind)
        group.counts_unannounced = None
        self._threads.add(thread)
        self._barriers.pop(thread, None)
        refused = calls.inside.get(thread)
        if refused is not None and refused.site is not None:
            calls.withdraw(refused)
        if op == "reconfigure":
            self._probe.groups.lose_sight("a group has been reconfigured", *group.channels)
        if op in ("reconfigure", ""):
            return None
        origin = frame, place, task
        if op == "barrier":
            via = self._channel_of_barrier(args, frame)
            call = self._enter(via, op, -1, None, origin) if via else None
        else:
            tensors = args.output_tensors if op in ("all_gather", "recv") else args.input_tensors
            tensors = tensors or args.output_tensors
            first = tensors[0]
            # A device object is slow to make, and only a GPU's is needed.
            device = None if first.is_cpu else first.device
            via = group.by_device.get("cpu" if device is None else device.type)
            root = -1 if op in _ROOTLESS else args.root
            call = self._enter(via, op, root, device, origin) if via else None
            if call and op in _SIZED:
                call.bytes = bytes_in(first if len(tensors) == 1 else tensors)
        return call and calls.begin(call, args.async_op)

    def _channel_of_barrier(self, args: Any, frame: FrameType | None) -> GroupChannel | None:
        via = self._group.channel_for(getattr(args, "device", None))
        if via is None:
            is_torchs = frame is not None and frame.f_code.co_filename.endswith(_C10D)
            via = self._group.channel_of_barrier(
                frame.f_locals.get("opts") if frame and is_torchs else None
            )
        if via is None:
            self._barriers[get_ident()] = self._group.counts(), time_ns()
        return via

    def _enter(
        self, via: GroupChannel, op: str, root: int, device: Any, origin: _Origin
    ) -> Call | None:
        frame, place, task = origin
        call = self._probe.calls.enter(self._group, via, op, root, device, place)
        if call is None:
            return None
        call.site = (frame.f_code, frame.f_lasti) if frame else (None, 0)
        call.is_handed = frame is not None and _hands_out_work(frame.f_code.co_filename)
        call.implicit = task != -1 or not call.is_handed
        if task != -1:
            call.doing, call.task = "backward", task
        if root >= 0 and call.channel is via and root < len(self._group.ranks):
            call.root = self._group.ranks[root]
        return call

    def _time(self, thread: int, task: int, is_async: bool) -> None:
        training = self._probe.training
        clock = training.clock
        if task != -1:
            if clock.is_wait_a_guess:
                clock.go_on_with_backward()
            # DDP waits for its calls in a callback of the pass. Ours is queued first.
            if training.model and task != self._timed_task:
                self._timed_task = task
                self._queue_callback(clock.begin_wait_for_gradients)
        if not is_async:
            self._outer_parts[thread] = clock.enter(WAITING)

    def _place_of_backward(self, task: int, frame: FrameType | None) -> Spot | None:
        place = own_place(frame)
        if place is None and self._backward[0] != task:
            thread = self._probe.training.thread or self._probe.main_thread
            self._backward = task, own_place(stacks.frames_of_other_threads().get(thread))
        return place or self._backward[1]

    def after(self, args: Any) -> None:
        try:
            calls, thread = self._probe.calls, get_ident()
            if self._outer_parts:
                self._probe.training.clock.leave(self._outer_parts.pop(thread, NOT_TIMED))
            if thread in self._barriers:
                self._begin_counted_barrier(sys._getframe().f_back)
            call = calls.inside.get(thread)
            if call is None or call.site is None:
                return
            if call.is_handed:
                work = calls.handed[thread] = args.work
            else:
                work = args.work if call.channel.backend == "gloo" else None
            calls.end(call, work)
        except Exception as error:
            note_error("collectives", error)

    def _begin_counted_barrier(self, frame: FrameType | None) -> None:
        counts, since_ns = self._barriers.pop(get_ident())
        via, task = self._group.channel_that_counted(counts), self._current_task()
        place = own_place(frame) if task == -1 else self._place_of_backward(task, frame)
        barrier = via and self._enter(via, "barrier", -1, None, (frame, place, task))
        if barrier:
            if not barrier.implicit:
                self._probe.see_exception()
            self._probe.calls.begin(barrier, issued_since_ns=since_ns)

    def remove(self, process_group: Any) -> None:
        """A hook that is freed after Python has ended crashes it, as does one that is running."""
        if self._threads.isdisjoint(stacks.frames_of_other_threads()):
            process_group.unregister_pre_hook(HOOK_ID)
            process_group.unregister_post_hook(HOOK_ID)
        else:
            import ctypes  # PyTorch has imported it by now.

            ctypes.pythonapi.Py_IncRef(ctypes.py_object(process_group))


def hook_calls(probe: Probe, process_group: Any, group: Group) -> None:
    hooks = _Hooks(probe, group)
    group.counts_unannounced, group.unhook = group.counts(), hooks.remove
    process_group.register_pre_hook(HOOK_ID, hooks.before)
    process_group.register_post_hook(HOOK_ID, hooks.after)
