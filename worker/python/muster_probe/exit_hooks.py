"""Notes where a script exits, of which Python keeps no trace."""

from __future__ import annotations

import _sitebuiltins
import os
import sys
from threading import get_ident

from .probe import Probe
from .safety import Invocation, watch


def watch_exits(probe: Probe) -> None:
    def see(call: Invocation, code_at: int) -> None:
        code = next(iter((*call.args[code_at:], *call.kwargs.values())), None)
        probe.endings.see_exit(code, probe.training.steps)

    def before_exit(call: Invocation, code_at: int = 0) -> None:
        if probe.is_awake and get_ident() == probe.main_thread:
            see(call, code_at)

    def before_hard_exit(call: Invocation) -> None:
        if probe.is_awake:
            see(call, 0)
            probe.finish()

    watch(sys, "exit", "exits", before_exit)
    watch(_sitebuiltins.Quitter, "__call__", "exits", lambda call: before_exit(call, 1))
    watch(os, "_exit", "exits", before_hard_exit)
