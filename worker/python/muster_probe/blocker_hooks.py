"""Hooks on the waits that leave no frame of their own, and on what may later block the exit."""

from __future__ import annotations

from threading import get_ident
from typing import Any

from .probe import Probe
from .safety import Invocation, watch

SUBJECT = "waits outside collectives"


def watch_stores(probe: Probe, c10d: Any) -> None:
    def begin(invocation: Invocation) -> bool:
        store, *arguments = (*invocation.args, *invocation.kwargs.values())
        probe.groups.see_timeouts(getattr(store, "timeout", None), *arguments)
        probe.blockers.in_store[get_ident()] = arguments[0] if arguments else ""
        return True

    def end(*_: object) -> None:
        probe.blockers.in_store.pop(get_ident(), None)

    for name in ("get", "wait", "multi_get", "queue_pop", "barrier"):
        watch(c10d.Store, name, SUBJECT, begin, end)


def watch_file_locks(probe: Probe, fcntl: Any) -> None:
    def begin(invocation: Invocation) -> bool | None:
        file = invocation.args[0] if invocation.args else None
        try:
            descriptor = file if isinstance(file, int) else file.fileno()  # type: ignore[union-attr]
        except (AttributeError, ValueError):
            return None  # The call will say what is wrong.
        probe.blockers.begin_lock(descriptor)
        return True

    for name in ("flock", "lockf"):
        watch(fcntl, name, SUBJECT, begin, lambda it, _: probe.blockers.end_lock(it.has_returned))


def watch_queues(probe: Probe, module: Any) -> None:
    def after(invocation: Invocation, _: object) -> None:
        if invocation.has_returned:
            probe.blockers.note_origin(invocation.args[0]._thread.ident)

    watch(module.Queue, "_start_thread", SUBJECT, lambda _: True, after)


def watch_children(probe: Probe, module: Any) -> None:
    def after(invocation: Invocation, _: object) -> None:
        if invocation.has_returned:
            probe.blockers.note_origin(invocation.args[0].name)

    watch(module.BaseProcess, "__init__", SUBJECT, lambda _: True, after)
