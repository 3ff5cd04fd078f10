"""Follows the calls that Python makes, for a PyTorch whose groups have no hooks.

The functions of torch.distributed stay as they are, since torch.compile knows them by identity.
"""

from __future__ import annotations

import sys
from functools import partial
from time import time_ns
from typing import Any, NamedTuple

from .calls import bytes_in
from .channels import Backward, Call, CounterChannel
from .groups import Group
from .probe import Probe
from .safety import Invocation, watch
from .stacks import caller

# Of two names for one method only the first is wrapped, or a subclass would bounce between them.
_METHODS = {
    "all_reduce": ("allreduce", "allreduce_coalesced"),
    "all_gather": ("allgather", "all_gather_single _allgather_base", "allgather_coalesced"),
    "reduce_scatter": ("reduce_scatter", "reduce_scatter_single _reduce_scatter_base"),
    "all_to_all": ("alltoall", "all_to_all_single alltoall_base"),
    "recv": ("recv", "recv_anysource"),
    **{op: (op,) for op in ("broadcast", "reduce", "gather", "scatter", "barrier", "send")},
}
# Which argument's size must be the same on every member.
_SIZED_BY = {"all_reduce": 0, "broadcast": 0, "reduce": 0, "all_gather": 0, "reduce_scatter": 1}


class _State(NamedTuple):
    group: Group
    counts: list[int | None]
    began_ns: int
    call: Call | None


def _device_in(arguments: Any) -> Any:
    for argument in arguments:
        is_list = isinstance(argument, (list, tuple))
        device = _device_in(argument) if is_list else getattr(argument, "device", None)
        if device is not None:
            return device
    return None


class _Wrappers:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe

    def begin(self, op: str, invocation: Invocation) -> _State | None:
        probe = self._probe
        group = probe.groups.find(invocation.args[0])
        if group is None or not group.channels:
            return None
        probe.see_exception()
        arguments = invocation.args[1:] or tuple(invocation.kwargs.values())
        options = arguments[-1] if arguments else None
        device = None if op == "barrier" else _device_in(arguments)
        via = group.channel_of_barrier(options) if op == "barrier" else group.channel_for(device)
        counts, call = group.counts(), None
        if via is not None:
            via.catch_up()
            peer = arguments[1] if op in ("send", "recv") and len(arguments) > 2 else -1
            call = probe.calls.enter(group, via, op, peer, device, caller())
        if call is not None:
            if len(arguments) > _SIZED_BY.get(op, len(arguments)):
                call.bytes = bytes_in(arguments[_SIZED_BY[op]])
            if op == "all_reduce" and not call.channel.members:
                probe.calls.bytes_reduced += call.bytes or 0
            root = getattr(options, "rootRank", -1)
            call.root = group.ranks[root] if 0 <= root < len(group.ranks) else None
            probe.calls.begin(call, getattr(options, "asyncOp", True))
        return _State(group, counts, time_ns(), call)

    def end(self, op: str, invocation: Invocation, state: _State) -> None:
        calls, group, call = self._probe.calls, state.group, state.call
        if op in ("send", "recv"):
            group.skip_counts(state.counts)
        via = group.channel_that_counted(state.counts)
        if call is None and via is not None and op == "barrier" and len(group.channels) > 1:
            call = calls.enter(group, via, op, -1, None, caller())
            if call is not None:
                calls.begin(call, issued_since_ns=state.began_ns)
        if call is None:
            return
        is_counted = via is not None or not isinstance(call.channel, CounterChannel)
        # Or else it was refused, or joined a batch that has a number of its own.
        if invocation.has_returned and is_counted:
            calls.end(call, invocation.result)
        else:
            calls.withdraw(call)
        call.channel.catch_up()


def wrap_calls(probe: Probe, c10d: Any) -> None:
    wrappers, group = _Wrappers(probe), c10d.ProcessGroup
    for op, names in _METHODS.items():
        for aliases in names:
            name = next((it for it in aliases.split() if hasattr(group, it)), aliases)
            watch(
                group, name, "collectives", partial(wrappers.begin, op), partial(wrappers.end, op)
            )


def wrap_backward(probe: Probe, channel: CounterChannel) -> None:
    """A host runs on past DDP's calls on NCCL, so their line and a mark are taken beforehand."""
    autograd, is_wrapped = sys.modules["torch.autograd"], bool(probe.training.gradients_on)
    probe.training.gradients_on = channel

    def before(_: Invocation) -> tuple[CounterChannel, Backward] | None:
        latest = probe.training.gradients_on
        if latest is None or latest.is_closed:
            return None
        latest.catch_up()
        latest.passes.append(Backward(latest.entered + 1, caller(), probe.gpu.mark()))
        return latest, latest.passes[-1]

    def after(_: Invocation, state: tuple[CounterChannel, Backward]) -> None:
        state[0].catch_up()
        state[1].last = state[0].entered

    if not is_wrapped:
        watch(autograd, "_engine_run_backward", "the GPU", before, after)
