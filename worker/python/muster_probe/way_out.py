"""Whether a rank could go on although the calls that it waits for never end."""

from __future__ import annotations

import os
from typing import NamedTuple

from . import stacks
from .focus import Focus
from .safety import guarded
from .stacks import Json
from .survey import Survey

UNKNOWN: Json = {"kind": "NotBlocked"}
# Of TORCH_NCCL_ASYNC_ERROR_HANDLING.
_ENDS_THE_PROCESS, _ONLY_ENDS_THE_CALL = ("1", "3"), "2"


class Standstill(NamedTuple):
    focus: Focus
    survey: Survey
    is_joining_or_leaving: bool
    has_stayed: bool  # at one line
    is_ahead_of_gpu: bool  # by a step or more
    is_dispensable: bool  # its parent may go on without it


def _setting(name: str, default: str) -> str:
    return os.environ.get(f"TORCH_NCCL_{name}") or os.environ.get(f"NCCL_{name}") or default


def _waits_for_gpu(rank: Standstill) -> bool:
    """A host that only stays at one line may be computing."""
    from .source import reads_from_gpu

    # With its launch queue full, it blocks at whichever kernel comes next.
    is_in_torch = stacks.is_pytorch(rank.focus.trail[-1][0]) or stacks.is_in_model(rank.focus.trail)
    is_ahead = rank.is_ahead_of_gpu or bool(rank.survey.queued)
    return reads_from_gpu(rank.focus.lines) or (is_in_torch and is_ahead)


def _find_way_out(rank: Standstill) -> Json | None:
    from .handlers import find_handler, may_abort
    from .source import sleeps

    focus, unfinished = rank.focus, rank.survey.unfinished
    on_gpu = [it for it in unfinished if it.channel.backend == "nccl"]
    handling = _setting("ASYNC_ERROR_HANDLING", "3")
    if any(handling == _ONLY_ENDS_THE_CALL or (it.via and it.via.can_recover) for it in on_gpu):
        return {"kind": "Recovery"}
    is_in_call = rank.is_joining_or_leaving or bool(rank.survey.own)
    # One that waits for a thread does not get that thread's errors.
    seems_blocked = _waits_for_gpu(rank) if on_gpu else not sleeps(focus.lines)
    if not is_in_call and not (rank.has_stayed and seems_blocked):
        return UNKNOWN
    if rank.is_dispensable:
        return {"kind": "Parent"}
    if not focus.is_lone and may_abort():
        return {"kind": "Thread"}
    # A host that waits for its GPU gets no error: the watchdog aborts it, unless a thread is first.
    is_aborted = handling in _ENDS_THE_PROCESS and _setting("BLOCKING_WAIT", "0") == "0"
    if is_aborted and not is_in_call and focus.is_lone and on_gpu == unfinished:
        return None
    handler = find_handler(focus.lines)
    return {"kind": "Handler", "place": stacks.frame_json(handler)} if handler else None


@guarded("what the script catches")
def read_standstill(rank: Standstill, is_gpu_busy: bool) -> Json:
    """It reads the script's files, which may block. torch_hooks has imported what it needs."""
    from .source import sleeps

    if not rank.focus.lines:
        return {}
    awaits_gpu = is_gpu_busy and rank.has_stayed and not sleeps(rank.focus.lines)
    return {"wayOut": _find_way_out(rank), "awaitsGpu": awaits_gpu}
