"""Lets the agent see where a DataLoader worker crashes or hangs. It costs a batch nothing."""

from __future__ import annotations

import faulthandler
import os
import signal
import sys
from typing import Any

from .link import SLOT_BYTES, SLOTS, STACK_SIGNAL, anonymous_file, pass_to_agent
from .safety import Invocation, watch


def watch_loader_workers(signal_handling: Any) -> None:
    """A worker first sets PyTorch's handlers for crashes. Ours must come after, and call those."""

    def before(_: Invocation) -> int | None:
        parent = sys.modules["multiprocessing"].parent_process()
        if parent is None:
            return None
        file = anonymous_file()
        os.lseek(file, SLOTS * SLOT_BYTES, os.SEEK_SET)
        pass_to_agent(f"worker {parent.pid}", file)
        faulthandler.disable()  # Or it would take the handlers that it inherited for its own.
        return file

    def after(_: Invocation, file: int) -> None:
        faulthandler.enable(file, all_threads=False)
        if signal.getsignal(STACK_SIGNAL) == signal.SIG_DFL:
            faulthandler.register(STACK_SIGNAL, file, all_threads=False)

    watch(signal_handling, "_set_worker_signal_handlers", "DataLoader workers", before, after)
