"""The probe's own threads. It imports only C halves, which a short run does not pay for."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

LONGEST_START = 5
own_threads: set[int] = set()


def start_thread(run: Callable[[], object]) -> None:
    """Not a threading.Thread, which scripts that join all threads would wait for."""
    started = _thread.allocate_lock()

    def begin() -> None:
        _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
        own_threads.add(ident := _thread.get_ident())
        started.release()
        try:
            run()
        finally:
            own_threads.discard(ident)  # One of the script's may get its number.

    started.acquire()
    _thread.start_new_thread(begin, ())
    # Before 3.11.6, a thread that first runs after Python has ended crashes the process.
    started.acquire(timeout=LONGEST_START)
