"""gloo's threads let go of a call's tensors after its waiter has gone on, and need the GIL for it.

One that asks for the GIL while Python is ending aborts the process, and fails a job that is done.
In PyTorch 2.4 it also deadlocks with the group's destructor, which joins it with the GIL held.
"""

from __future__ import annotations

import os
import threading
from contextlib import suppress
from time import monotonic, sleep

LONGEST_WAIT = 5.0
LONGEST_WAIT_FOR_UNNAMED = 1.0
PAUSE = 0.001


def _native_threads() -> list[tuple[bytes, bytes]]:
    """The name and the state of each."""
    pythons = {str(it.native_id) for it in threading.enumerate()} | {str(threading.get_native_id())}
    found = []
    for task in set(os.listdir("/proc/self/task")) - pythons:
        with suppress(OSError), open(f"/proc/self/task/{task}/stat", "rb") as stat:
            name, _, rest = stat.read().partition(b"(")[2].rpartition(b") ")
            found.append((name, rest[:1]))
    return found


def let_them_settle() -> None:
    began, quiet_looks = monotonic(), 0
    # One look may catch a thread that is still queueing for the GIL, which also sleeps.
    while quiet_looks < 2:
        sleep(PAUSE)
        threads = _native_threads()
        # Older PyTorches do not name them, and some other thread may never rest.
        named = [it for it in threads if it[0] == b"pt_gloo_runloop"]
        is_busy = any(state in (b"R", b"D") for _, state in named or threads)
        quiet_looks = 0 if is_busy else quiet_looks + 1
        if monotonic() - began > (LONGEST_WAIT if named else LONGEST_WAIT_FOR_UNNAMED):
            return
