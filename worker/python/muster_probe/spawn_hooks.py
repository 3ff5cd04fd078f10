"""Hooks on what starts ranks from inside a script: mp.spawn, elastic_launch and Ray Train."""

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
_ELASTIC_LAUNCH = "/torch/distributed/launcher/api.py"


def watch_spawning(probe: Probe, module: Any) -> None:
    def before(invocation: Invocation) -> bool | None:
        from .handlers import find_handler

        lines = lines_of(sys._getframe())
        # elastic_launch watches its children by itself, and raises if one fails.
        is_elastic = any(code.co_filename.endswith(_ELASTIC_LAUNCH) for code, _ in lines)
        is_joined = is_elastic or invocation.arguments().get("join", True)
        if is_joined and not find_handler(lines):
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


def watch_elastic_ranks(probe: Probe, module: Any) -> None:
    """A function's rank gets its variables only once its process runs."""

    def on_started(invocation: Invocation) -> None:
        arguments = invocation.arguments()
        variables = arguments["envs"][arguments["local_rank"]]
        may_restart = int(variables.get("TORCHELASTIC_MAX_RESTARTS", "0")) > 0
        probe.identity = {**probe.identity, "revivable": may_restart}

    watch(module, "_wrap", "mp.spawn", on_started)


def watch_ray_ranks(probe: Probe, module: Any) -> None:
    """Ray catches a rank's exception, and hands it to the driver."""

    def on_failure(invocation: Invocation) -> None:
        if probe.is_awake and invocation.args:
            probe.endings.see_fatal(invocation.args[0])
            probe.report()

    watch(module, "construct_user_exception_with_traceback", "Ray Train", on_failure)
