"""Keeps the script's signal handlers out of a backward pass on the CPU.

Python runs a handler at the main thread's next instruction. Without the probe that is after
backward. With it, that would be in a hook between two of DDP's calls, where a barrier of the
handler's would meet another call on each rank.
"""

from __future__ import annotations

import _thread
import functools
import signal
import sys
import threading
import weakref
from types import FrameType
from typing import Any

from . import stacks

_postponed: list[weakref.ref[Any]] = []


def _postpone(number: int) -> None:
    def token() -> None:
        """The pass drops it as it ends, whether well or with an error."""

    # All in C, or the handler would run inside this callback, which swallows exceptions.
    raise_again = functools.partial(next, map(_thread.interrupt_main, [signal.Signals(number)]))
    _postponed[:] = [*(it for it in _postponed if it()), weakref.ref(token, raise_again)]
    sys.modules["torch"].autograd.Variable._execution_engine.queue_callback(token)


class _Handler:
    def __init__(self, own: Any) -> None:
        self.own = own

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if sys.modules["torch"]._C._current_graph_task_id() != -1 and stacks.is_in_hook(frame):
            _postpone(number)
        else:
            self.own(number, frame)


def _wrapped(number: int, handler: Any) -> Any:
    # Python's and asyncio's own make no call, and the probe's stack signal is a real-time one.
    is_harmless = getattr(handler, "__module__", "") in ("_signal", "asyncio.unix_events")
    if not callable(handler) or is_harmless or number >= signal.SIGRTMIN:
        return handler
    return _Handler(handler)


def _unwrapped(handler: Any) -> Any:
    return handler.own if isinstance(handler, _Handler) else handler


@functools.lru_cache(maxsize=None)
def _wrap_handlers() -> None:
    builtin: Any = sys.modules["_signal"]
    install, find = builtin.signal, builtin.getsignal
    builtin.signal = lambda number, handler: _unwrapped(install(number, _wrapped(number, handler)))
    builtin.getsignal = lambda number: _unwrapped(find(number))
    for number in signal.valid_signals():
        handler = _wrapped(number, find(number))
        if isinstance(handler, _Handler):
            install(number, handler)


def keep_handlers_out_of_backward() -> None:
    if threading.current_thread() is threading.main_thread():
        _wrap_handlers()
