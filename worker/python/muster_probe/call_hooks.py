"""Follows a group's calls through PyTorch's own hooks, which announce those of C++ too."""

from __future__ import annotations

import functools
import sys
from threading import get_ident
from time import time_ns
from types import FrameType
from typing import Any

from . import stacks
from .calls import bytes_in
from .channels import Call, GroupChannel
from .groups import Group
from .probe import Probe
from .safety import guarded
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


_ops_by_number: dict[int, str] = {}  # PyTorch's own values are slow to hash and compare.


def _op_of(kind: Any) -> str:
    op = next((op for start, op in _OPS.items() if kind.name.startswith(start)), "")
    _ops_by_number[int(kind)] = op
    return op


@functools.lru_cache(maxsize=1024)
def _hands_out_work(file: str) -> bool:
    """Whether a call from there is the script's own to wait for."""
    return file.endswith(_C10D) or bool(file and not stacks.is_pytorch(file))


class _Hooks:
    def __init__(self, probe: Probe, group: Group) -> None:
        self._probe, self._group = probe, group
        self._current_task = sys.modules["torch"]._C._current_graph_task_id
        self._queue_callback = sys.modules[
            "torch"
        ].autograd.Variable._execution_engine.queue_callback
        self._timed_task = -1
        self._outer_parts: dict[int, int] = {}  # by thread, in a call that is not async
        self._threads: set[int] = set()  # that have been in these hooks
        self._backward: tuple[int, stacks.Spot | None] = (-1, None)
        self._barriers: dict[int, tuple[list[int | None], int]] = {}  # by thread: counts, and when

    def before(self, args: Any) -> None:
        probe, group, kind = self._probe, self._group, args.name
        op = _ops_by_number.get(int(kind)) or _op_of(kind)
        thread, frame, is_async = get_ident(), sys._getframe(1).f_back, args.async_op
        calls = probe.calls
        group.counts_unannounced = None
        self._threads.add(thread)
        if self._barriers:
            self._barriers.pop(thread, None)
        refused = calls.inside.get(thread)
        if refused is not None and refused.site is not None:
            calls.withdraw(refused)
        if op == "reconfigure":
            probe.groups.lose_sight("a group has been reconfigured", *group.channels)
        elif op == "barrier":
            self._begin_barrier(args, frame)
        elif op:
            tensors = args.output_tensors if op in ("all_gather", "recv") else args.input_tensors
            tensors = tensors or args.output_tensors
            first = tensors[0]
            # A device object is slow to make, and only a GPU's is needed.
            device = None if first.is_cpu else first.device
            via = group.by_device.get("cpu" if device is None else device.type)
            root = -1 if op in _ROOTLESS else args.root
            call = self._enter(via, op, root, device, frame) if via else None
            if call is None:
                return
            if op in _SIZED:
                call.bytes = bytes_in(first if len(tensors) == 1 else tensors)
            if op == "all_reduce" and not call.channel.members:
                calls.bytes_reduced += call.bytes or 0
            calls.begin(call, is_async)
        if op and not is_async and probe.training.clock.is_timing:
            self._outer_parts[thread] = probe.training.clock.enter(WAITING)

    def _begin_barrier(self, args: Any, frame: FrameType | None) -> None:
        via = self._group.channel_for(getattr(args, "device", None))
        if via is None:
            is_torchs = frame is not None and frame.f_code.co_filename.endswith(_C10D)
            via = self._group.channel_of_barrier(
                frame.f_locals.get("opts") if frame and is_torchs else None
            )
        if via is None:
            self._barriers[get_ident()] = self._group.counts(), time_ns()
        elif call := self._enter(via, "barrier", -1, None, frame):
            self._probe.calls.begin(call, args.async_op)

    def _enter(
        self, via: GroupChannel, op: str, root: int, device: Any, frame: FrameType | None
    ) -> Call | None:
        probe, task = self._probe, self._current_task()
        place = stacks.own_place(frame) if task == -1 else self._place_of_backward(task, frame)
        call = probe.calls.enter(self._group, via, op, root, device, place)
        if call is None:
            return None
        call.site = (frame.f_code, frame.f_lasti) if frame else (None, 0)
        if task != -1:
            call.implicit, call.doing, call.task = True, "backward", task
            if probe.training.clock.is_timing:
                self._time_gradients(task)
        elif frame and _hands_out_work(frame.f_code.co_filename):
            probe.see_exception()
        else:
            call.implicit = True
        if root >= 0 and call.channel is via and root < len(self._group.ranks):
            call.root = self._group.ranks[root]
        return call

    def _time_gradients(self, task: int) -> None:
        """DDP waits for its calls in a callback of the pass. Ours is queued first."""
        training = self._probe.training
        clock = training.clock
        if clock.is_wait_a_guess:
            clock.go_on_with_backward()
        if training.model and task != self._timed_task:
            self._timed_task = task
            self._queue_callback(clock.begin_wait_for_gradients)

    def _place_of_backward(self, task: int, frame: FrameType | None) -> stacks.Spot | None:
        place = stacks.own_place(frame)
        if place is None and self._backward[0] != task:
            thread = self._probe.training.thread or self._probe.main_thread
            frame = stacks.frames_of_other_threads().get(thread)
            self._backward = task, stacks.own_place(frame)
        return place or self._backward[1]

    def after(self, args: Any) -> None:
        calls, thread = self._probe.calls, get_ident()
        if self._outer_parts:
            self._probe.training.clock.leave(self._outer_parts.pop(thread, NOT_TIMED))
        if thread in self._barriers:
            counts, since_ns = self._barriers.pop(thread)
            via = self._group.channel_that_counted(counts)
            barrier = via and self._enter(via, "barrier", -1, None, sys._getframe(1).f_back)
            if barrier:
                calls.begin(barrier, issued_since_ns=since_ns)
        call = calls.inside.get(thread)
        if call is None or call.site is None:
            return
        code = call.site[0]
        is_handed = code is not None and _hands_out_work(code.co_filename)
        work = args.work if is_handed or call.channel.backend == "gloo" else None
        if is_handed:
            calls.handed[thread] = work
        calls.end(call, work)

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
    process_group.register_pre_hook(HOOK_ID, guarded("collectives")(hooks.before))
    process_group.register_post_hook(HOOK_ID, guarded("collectives")(hooks.after))
