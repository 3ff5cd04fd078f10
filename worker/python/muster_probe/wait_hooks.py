"""Hooks on what makes a thread, or a stream, wait for a call, and on what sets how long it may."""

from __future__ import annotations

import functools
import sys
from threading import get_ident
from time import time_ns
from typing import Any, List, Optional, Tuple

from .channels import Call
from .groups import Group
from .probe import Probe
from .safety import Invocation, note_error, watch
from .step_clock import NOT_TIMED, WAITING

_Counts = Tuple[Group, List[Optional[int]]]


class _Hooks:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe

    def see_timeouts(self, invocation: Invocation) -> None:
        self._probe.groups.see_timeouts(*invocation.args, *invocation.kwargs.values())

    def extend_timeout(self, invocation: Invocation) -> None:
        for extra in (*invocation.args, *invocation.kwargs.values()):
            self._probe.groups.extension += extra.total_seconds()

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


def _hold_stream(probe: Probe, awaited: list[Call]) -> list[Call]:
    """Gives the calls that the current stream is to wait for from now on."""
    joined = [it for it in awaited if it.arrival and not it.held_from and not it.has_ended]
    for call in joined:
        call.held_from = probe.calls.serial
    if joined:
        probe.gpu.mark()
    return joined


def _watch_work(probe: Probe, work: Any) -> None:
    """Most calls from Python pay for this, so it does without `watch`."""
    original = work.wait

    @functools.wraps(original)
    def wait(self: Any, *args: Any, **kwargs: Any) -> Any:
        calls, clock, thread = probe.calls, probe.training.clock, get_ident()
        joined, outer, has_returned = None, NOT_TIMED, False
        try:
            awaited = calls.awaited[thread] = calls.of_work(self)
            calls.handed.pop(thread, None)
            if args or kwargs:
                probe.groups.see_timeouts(*args, *kwargs.values())
            if probe.gpu.device is not None:
                joined = _hold_stream(probe, awaited)
            if clock.is_timing:
                outer = clock.enter(WAITING)
        except Exception as error:
            note_error("collectives", error)
        try:
            result = original(self, *args, **kwargs)
            has_returned = True
            return result
        except BaseException as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        finally:
            try:
                if outer != NOT_TIMED:
                    clock.switch(outer)
                for call in calls.awaited.pop(thread, ()):
                    if call.channel.backend == "gloo":
                        call.has_ended = has_returned or self.is_completed()
                departure = probe.gpu.mark(True) if joined and has_returned else None
                for call in joined or ():
                    call.departure, call.held_from = departure, call.held_from if departure else 0
            except Exception as error:
                note_error("collectives", error)

    work.wait = wait


def watch_waits(probe: Probe, c10d: Any) -> None:
    hooks, group, subject = _Hooks(probe), c10d.ProcessGroup, "collectives"
    _watch_work(probe, c10d.Work)
    watch(group, "monitored_barrier", subject, hooks.begin_roll_call, hooks.end_roll_call)
    watch(group, "_start_coalescing", subject, hooks.begin_batch, hooks.skip_counts)
    watch(group, "_end_coalescing", subject, lambda it: [hooks._counts_of(it)], hooks.end_batch)

    watch(c10d, "_add_ephemeral_timeout_for_all_pgs", subject, hooks.extend_timeout)
    backend = sys.modules["torch._C._distributed_c10d"].Backend
    for owner in (group, backend, *backend.__subclasses__()):
        for name in vars(owner).keys() & {"set_timeout", "_set_default_timeout"}:
            watch(owner, name, subject, hooks.see_timeouts)
