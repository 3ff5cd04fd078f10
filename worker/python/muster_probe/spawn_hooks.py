"""Hooks on mp.spawn, whose children are ranks from their start, though no variable says so."""

from __future__ import annotations

import os
import sys
from typing import Any

from .focus import lines_of
from .own_output import separate_output
from .probe import Probe
from .safety import Invocation, watch

# Tells the children that their parent may outlive their failure.
_DISPENSABLE = "MUSTER_PROBE_DISPENSABLE"


def watch_spawning(probe: Probe, module: Any) -> None:
    def before(invocation: Invocation) -> bool | None:
        from .handlers import find_handler

        is_joined = invocation.arguments().get("join", True)
        if is_joined and not find_handler(lines_of(sys._getframe())):
            return None
        os.environ[_DISPENSABLE] = "1"
        return True

    def on_spawned(invocation: Invocation) -> None:
        local_rank = int(invocation.args[1])
        probe.identity = {**probe.identity, "toldRank": None, "toldLocalRank": local_rank}
        separate_output(local_rank)
        probe.is_dispensable = _DISPENSABLE in os.environ
        probe.wake()

    watch(
        module, "start_processes", "mp.spawn", before, lambda *_: os.environ.pop(_DISPENSABLE, "")
    )
    watch(module, "_wrap", "mp.spawn", on_spawned)
