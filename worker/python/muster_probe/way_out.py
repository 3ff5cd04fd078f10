"""Whether a rank could go on although the calls that it waits for never end."""

from __future__ import annotations

import os

from .focus import Focus
from .safety import guarded
from .stacks import Json, frame_json, is_in_backward, is_in_distributed_code
from .survey import Survey

UNKNOWN: Json = {"kind": "NotBlocked"}
# Of TORCH_NCCL_ASYNC_ERROR_HANDLING.
_ENDS_THE_PROCESS, _ONLY_ENDS_THE_CALL = ("1", "3"), "2"


def _setting(name: str, default: str) -> str:
    return os.environ.get(f"TORCH_NCCL_{name}") or os.environ.get(f"NCCL_{name}") or default


@guarded("what the script catches")
def find_way_out(focus: Focus, survey: Survey, is_in_call: bool, has_stayed: bool) -> Json:
    """Empty if there is none. `is_in_call` is for a call that the survey does not know."""
    from .handlers import find_handler, is_polling  # torch_hooks has imported it by now.

    on_gpu = [it for it in survey.unfinished if it.channel.backend == "nccl"]
    handling = _setting("ASYNC_ERROR_HANDLING", "3")
    if any(handling == _ONLY_ENDS_THE_CALL or (it.via and it.via.can_recover) for it in on_gpu):
        return {"kind": "Recovery"}
    if not focus.lines:
        return UNKNOWN
    is_in_call = is_in_call or bool(survey.own)
    is_in_torch = is_in_backward(focus.trail) or is_in_distributed_code(focus.trail)
    if not is_in_call and not (has_stayed and (is_in_torch or not is_polling(focus.lines))):
        return UNKNOWN
    # A host that waits for its GPU gets no error: the watchdog aborts it, unless a thread is first.
    is_aborted = handling in _ENDS_THE_PROCESS and _setting("BLOCKING_WAIT", "0") == "0"
    if is_aborted and not is_in_call and focus.is_lone and on_gpu == survey.unfinished:
        return {}
    handler = find_handler(focus.lines)
    return {"kind": "Handler", "place": frame_json(handler)} if handler else {}
