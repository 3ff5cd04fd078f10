"""Hooks on what makes a thread, or a stream, wait for a call, and on what sets how long it may."""

from __future__ import annotations

import sys
from threading import get_ident
from time import time_ns
from typing import Any, List, Optional, Tuple

from .channels import Call
from .groups import Group
from .probe import Probe
from .safety import Invocation, watch
from .step_clock import NOT_TIMED, WAITING

_Counts = Tuple[Group, List[Optional[int]]]


class _Hooks:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._outer_parts: dict[int, int] = {}  # by thread

    def see_timeouts(self, invocation: Invocation) -> None:
        self._probe.groups.see_timeouts(*invocation.args, *invocation.kwargs.values())

    def extend_timeout(self, invocation: Invocation) -> None:
        for extra in (*invocation.args, *invocation.kwargs.values()):
            self._probe.groups.extension += extra.total_seconds()

    def begin_wait(self, invocation: Invocation) -> list[Call]:
        """Gives the calls that the current stream is to wait for from now on."""
        calls = self._probe.calls
        awaited = calls.awaited[get_ident()] = calls.of_work(invocation.args[0])
        calls.handed.pop(get_ident(), None)
        if len(invocation.args) > 1 or invocation.kwargs:
            self.see_timeouts(invocation)
        joined = [it for it in awaited if it.arrival and not it.held_from and not it.has_ended]
        for call in joined:
            call.held_from = calls.serial
        if joined:
            self._probe.gpu.mark()
        if self._probe.training.clock.is_timing:
            self._outer_parts[get_ident()] = self._probe.training.clock.enter(WAITING)
        return joined

    def end_wait(self, invocation: Invocation, joined: list[Call]) -> None:
        if self._outer_parts:
            self._probe.training.clock.leave(self._outer_parts.pop(get_ident(), NOT_TIMED))
        for call in self._probe.calls.awaited.pop(get_ident(), ()):
            if call.channel.backend == "gloo":
                call.has_ended = invocation.has_returned or invocation.args[0].is_completed()
        departure = self._probe.gpu.mark(True) if joined and invocation.has_returned else None
        for call in joined:
            call.departure, call.held_from = departure, call.held_from if departure else 0

    def _counts_of(self, invocation: Invocation) -> _Counts | None:
        group = self._probe.groups.find(invocation.args[0])
        return (group, group.counts()) if group else None

    def begin_roll_call(self, invocation: Invocation) -> tuple[_Counts, Call, bool] | None:
        """monitored_barrier is made of sends, which no hook announces."""
        counts, op = self._counts_of(invocation), "monitored_barrier"
        if counts is None:
            return None
        group = counts[0]
        was_unannounced, group.counts_unannounced = group.counts_unannounced is not None, None
        self._probe.see_exception()
        self.see_timeouts(invocation)
        call = self._probe.calls.begin_setup(f"{group.name} {op}", op, group.ranks)
        return counts, call, was_unannounced

    def end_roll_call(self, _: Invocation, state: tuple[_Counts, Call, bool]) -> None:
        (group, counts), call, was_unannounced = state
        group.skip_counts(counts)
        if was_unannounced:
            group.counts_unannounced = group.counts()
        self._probe.calls.end(call)

    def begin_batch(self, invocation: Invocation) -> _Counts | None:
        self._probe.calls.batches[get_ident()] = []
        return self._counts_of(invocation)

    def skip_counts(self, _: Invocation, counts: _Counts) -> None:
        counts[0].skip_counts(counts[1])

    def end_batch(self, invocation: Invocation, counts: list[_Counts | None]) -> None:
        calls = self._probe.calls
        batch = calls.batches.pop(get_ident(), [])
        if counts[0]:
            self.skip_counts(invocation, counts[0])
        for call in batch:
            call.issued_ns = time_ns()
        if invocation.result is not None:
            calls.remember(invocation.result, batch)


def watch_waits(probe: Probe, c10d: Any) -> None:
    hooks, group, subject = _Hooks(probe), c10d.ProcessGroup, "collectives"
    watch(c10d.Work, "wait", subject, hooks.begin_wait, hooks.end_wait)
    watch(group, "monitored_barrier", subject, hooks.begin_roll_call, hooks.end_roll_call)
    watch(group, "_start_coalescing", subject, hooks.begin_batch, hooks.skip_counts)
    watch(group, "_end_coalescing", subject, lambda it: [hooks._counts_of(it)], hooks.end_batch)

    watch(c10d, "_add_ephemeral_timeout_for_all_pgs", subject, hooks.extend_timeout)
    backend = sys.modules["torch._C._distributed_c10d"].Backend
    for owner in (group, backend, *backend.__subclasses__()):
        for name in vars(owner).keys() & {"set_timeout", "_set_default_timeout"}:
            watch(owner, name, subject, hooks.see_timeouts)
