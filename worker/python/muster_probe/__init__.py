"""Tells a rank's agent what the rank is doing. It needs Python 3.8 and its standard library only.

worker/protocol/process_snapshot.h declares what it sends, and ../README.md says what it touches.
"""

from __future__ import annotations

import os
import sys

from .exit_hooks import watch_exits
from .own_output import separate_output
from .own_package import LastResort
from .probe import Probe
from .snapshot_paths import prefer_snapshot
from .torch_hooks import watch_torch

_probe: Probe | None = None


def start(is_standby: bool = False) -> None:
    global _probe
    if _probe or "MUSTER_AGENT" not in os.environ or "MUSTER_PROBE_SLOT" not in os.environ:
        return
    prefer_snapshot()
    sys.meta_path.append(LastResort())
    _probe = Probe()
    separate_output(_probe.identity["toldLocalRank"])
    watch_exits(_probe)
    watch_torch(_probe)
    os.register_at_fork(after_in_child=_probe.forget_parent)
    if _probe.identity["primary"] and not is_standby:
        _probe.wake()


def stand_by(ticket: str) -> None:
    from . import standby

    if _probe is None:
        raise RuntimeError("the probe has not started")
    standby.stand_by(_probe, ticket)
