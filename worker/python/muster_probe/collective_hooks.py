"""Hooks on the methods of ProcessGroup and Work.

The functions of torch.distributed stay as they are, since torch.compile knows them by identity.
"""

from __future__ import annotations

from threading import get_ident
from typing import Any, Callable

from .channels import Call, GroupChannel
from .probe import Probe
from .safety import Function, guarded, replace

_METHODS = {
    "all_reduce": ("allreduce", "allreduce_coalesced"),
    "all_gather": ("allgather", "_allgather_base", "all_gather_single", "allgather_coalesced"),
    "reduce_scatter": ("reduce_scatter", "_reduce_scatter_base", "reduce_scatter_single"),
    "all_to_all": ("alltoall", "alltoall_base", "all_to_all_single"),
    **{op: (op,) for op in ("broadcast", "reduce", "gather", "scatter", "barrier")},
}
# These may move a group's counter on some of its members only.
_UNEVEN = ("send", "recv", "recv_anysource", "monitored_barrier")
_BATCHES = ("_start_coalescing", "_end_coalescing")


class _Hooks:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe

    @guarded("collectives")
    def begin(self, process_group: Any, op: str, arguments: Any) -> Call | None:
        if not self._probe.is_awake:
            return None
        self._probe.see_exception()
        return self._probe.groups.begin_collective(process_group, op, arguments)

    @guarded("collectives")
    def end(self, call: Call | None, work: Any) -> None:
        if call is not None:
            self._probe.groups.end(call, work)

    @guarded("collectives")
    def counts(self, process_group: Any) -> dict[GroupChannel, int | None]:
        group = self._probe.groups.adopt(process_group)
        return {it: it.counter() for it in set(group.by_device.values())} if group else {}

    @guarded("collectives")
    def skip(self, counts: dict[GroupChannel, int | None] | None) -> None:
        for channel, before in (counts or {}).items():
            if before is not None:
                channel.skip(before)

    @guarded("collectives")
    def begin_uneven(self, process_group: Any, op: str, arguments: Any) -> Call | None:
        groups = self._probe.groups
        group = groups.adopt(process_group)
        if group is None or not group.by_device or op in _BATCHES:
            return None
        self._probe.see_exception()
        if op == "monitored_barrier":
            return groups.begin_other(f"{group.name} {op}", "Setup", op, group.ranks, "gloo")
        if op == "recv_anysource" or len(arguments) < 2:
            groups.is_complete = False  # Whose send it took is not known.
            return None
        channel = group.channel_for(arguments[0][0].device)
        return groups.begin_transfer(group, channel.backend if channel else "", op, arguments[1])

    def collective(self, op: str) -> Callable[[Function], Function]:
        hooks = self

        def make(original: Function) -> Function:
            def method(self: Any, *args: Any, **kwargs: Any) -> Any:
                call, work = hooks.begin(self, op, args or tuple(kwargs.values())), None
                try:
                    work = original(self, *args, **kwargs)
                    return work
                finally:
                    hooks.end(call, work)

            return method

        return make

    def uneven(self, op: str) -> Callable[[Function], Function]:
        hooks = self

        def make(original: Function) -> Function:
            def method(self: Any, *args: Any, **kwargs: Any) -> Any:
                counts, call, work = hooks.counts(self), hooks.begin_uneven(self, op, args), None
                try:
                    work = original(self, *args, **kwargs)
                    return work
                finally:
                    hooks.skip(counts)
                    hooks.end(call, work)

            return method

        return make

    def wait(self, original: Function) -> Function:
        probe = self._probe

        def method(self: Any, *args: Any, **kwargs: Any) -> Any:
            awaited, thread = probe.groups.awaited, get_ident()
            try:
                awaited[thread] = self
                return original(self, *args, **kwargs)
            finally:
                awaited.pop(thread, None)

        return method


def watch_collectives(probe: Probe, c10d: Any) -> None:
    hooks = _Hooks(probe)
    for op, names in _METHODS.items():
        for name in names:
            replace(c10d.ProcessGroup, name, hooks.collective(op))
    for name in (*_UNEVEN, *_BATCHES):
        replace(c10d.ProcessGroup, name, hooks.uneven(name))
    replace(c10d.Work, "wait", hooks.wait)
