"""Tells a rank's agent what the rank is doing. It needs Python 3.8 and its standard library only.

worker/protocol/process_snapshot.h declares what it sends, and ../README.md says what it touches.
"""

from __future__ import annotations

import os
import sys

from .own_output import separate_output
from .own_package import LastResort
from .snapshot_paths import prefer_snapshot
from .starter import Starter

_starter: Starter | None = None


def start(is_standby: bool = False) -> None:
    global _starter
    if _starter or "MUSTER_AGENT" not in os.environ or "MUSTER_PROBE_SLOT" not in os.environ:
        return
    prefer_snapshot()
    sys.meta_path.append(LastResort())
    _starter = Starter()
    separate_output(_starter.identity["toldLocalRank"])
    _starter.start(is_standby)


def stand_by(ticket: str) -> None:
    from . import standby

    if _starter is None or _starter.probe is None:
        raise RuntimeError("the probe has not started")
    standby.stand_by(_starter.probe, ticket)
