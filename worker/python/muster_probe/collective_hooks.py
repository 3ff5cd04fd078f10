"""Hooks on the methods of ProcessGroup and Work.

The functions of torch.distributed stay as they are, since torch.compile knows them by identity.
"""

from __future__ import annotations

import os
from functools import partial
from threading import get_ident
from typing import Any, Dict, Optional, Tuple

from .channels import Call, GroupChannel
from .groups import Group
from .probe import Probe
from .safety import Invocation, watch

# Of two names for one method only the first is wrapped, or a subclass would bounce between them.
_METHODS = {
    "all_reduce": ("allreduce", "allreduce_coalesced"),
    "all_gather": ("allgather", "all_gather_single _allgather_base", "allgather_coalesced"),
    "reduce_scatter": ("reduce_scatter", "reduce_scatter_single _reduce_scatter_base"),
    "all_to_all": ("alltoall", "all_to_all_single alltoall_base"),
    **{op: (op,) for op in ("broadcast", "reduce", "gather", "scatter", "barrier")},
}
# These may move a group's counter on some of its members only.
_UNEVEN = ("send", "recv", "recv_anysource", "monitored_barrier")
_BATCHES = ("_start_coalescing", "_end_coalescing")

_UnevenState = Tuple[Dict[GroupChannel, Optional[int]], Optional[Call]]


class _Hooks:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe

    def begin(self, op: str, invocation: Invocation) -> Call | None:
        if not self._probe.is_awake:
            return None
        self._probe.see_exception()
        arguments = invocation.args[1:] or tuple(invocation.kwargs.values())
        return self._probe.groups.begin_collective(invocation.args[0], op, arguments)

    def end(self, invocation: Invocation, call: Call) -> None:
        self._probe.groups.end(call, invocation.result)

    def begin_uneven(self, op: str, invocation: Invocation) -> _UnevenState | None:
        group = self._probe.groups.adopt(invocation.args[0])
        if group is None or not group.by_device:
            return None
        counts = {channel: channel.counter() for channel in set(group.by_device.values())}
        return counts, None if op in _BATCHES else self._own_call(group, op, invocation.args[1:])

    def _own_call(self, group: Group, op: str, arguments: Any) -> Call | None:
        groups = self._probe.groups
        self._probe.see_exception()
        if op == "monitored_barrier":
            return groups.begin_other(f"{group.name} {op}", "Setup", op, group.ranks, "gloo")
        if op == "recv_anysource" or len(arguments) < 2:
            groups.is_complete = False  # Whose send it took is not known.
            name = f"{group.name} any>{os.getpid()}"
            return (
                groups.begin_other(name, "Pair", "recv", group.ranks, "") if op != "send" else None
            )
        channel = group.channel_for(arguments[0][0].device)
        return groups.begin_transfer(group, channel.backend if channel else "", op, arguments[1])

    def end_uneven(self, invocation: Invocation, state: _UnevenState) -> None:
        counts, call = state
        for channel, before in counts.items():
            if before is not None:
                channel.skip(before)
        if call is not None:
            self.end(invocation, call)

    def begin_wait(self, invocation: Invocation) -> int:
        self._probe.groups.awaited[get_ident()] = invocation.args[0]
        return get_ident()

    def end_wait(self, _: Invocation, thread: int) -> None:
        self._probe.groups.awaited.pop(thread, None)


def watch_collectives(probe: Probe, c10d: Any) -> None:
    hooks, group = _Hooks(probe), c10d.ProcessGroup
    for op, names in _METHODS.items():
        for aliases in names:
            name = next((it for it in aliases.split() if hasattr(group, it)), aliases)
            watch(group, name, "collectives", partial(hooks.begin, op), hooks.end)
    for name in (*_UNEVEN, *_BATCHES):
        watch(group, name, "collectives", partial(hooks.begin_uneven, name), hooks.end_uneven)
    watch(c10d.Work, "wait", "collectives", hooks.begin_wait, hooks.end_wait)
