"""What a rank may call. All of it is harmless outside a job."""

from __future__ import annotations

import json
import math
import os
import signal
import socket
import sys
from collections.abc import Mapping
from types import FrameType
from typing import Any, SupportsFloat

_asked_to_stop = False


def params(**defaults: Any) -> dict[str, Any]:
    """The job's `params`, which are the same on every rank, over `defaults`."""
    return {**defaults, **json.loads(os.environ.get("MUSTER_PARAMS", "{}"))}


def _distributed() -> Any:
    module = sys.modules.get("torch.distributed")
    return module if module and module.is_available() and module.is_initialized() else None


def _rank() -> int:
    """Under `launch: node` a process may have no RANK, and then stands for its node."""
    if "RANK" in os.environ:
        return int(os.environ["RANK"])
    if distributed := _distributed():
        return int(distributed.get_rank())
    node, size, local = (
        int(os.environ.get(name, 0)) for name in ("NODE_RANK", "PET_NPROC_PER_NODE", "LOCAL_RANK")
    )
    return node * size + local


def send(
    numbers: Mapping[str, float],
    step: int | None,
    source: str,
    point: Mapping[str, int] | None = None,
    logged_step: int | None = None,
) -> None:
    """A connection for each report, so that forks, threads and restarts need no care."""
    address = os.environ.get("MUSTER_AGENT")
    if not address:
        return
    message = {
        "v": 1,
        "rank": _rank(),
        "step": step,
        "source": source,
        "point": point,
        "loggedStep": logged_step,
        "metrics": {name: value for name, value in numbers.items() if math.isfinite(value)},
        "notFinite": [name for name, value in numbers.items() if not math.isfinite(value)],
    }
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as agent:
            agent.settimeout(5)
            agent.connect("\0" + address[1:] if address.startswith("@") else address)
            agent.sendall(json.dumps(message).encode() + b"\n", socket.MSG_NOSIGNAL)
    except OSError:
        return  # A report is not worth the training.


def report(
    metrics: Mapping[str, SupportsFloat] | None = None,
    /,
    *,
    step: int | None = None,
    **more: SupportsFloat,
) -> None:
    """Reports numbers or one-element tensors. Rank 0's are kept, and scored by a sweep."""
    numbers = {}
    for name, value in {**(metrics or {}), **more}.items():
        try:
            numbers[str(name)] = float(getattr(value, "detach", lambda it=value: it)())
        except (TypeError, ValueError, RuntimeError) as error:
            raise TypeError(f"muster.report: {name} is not one number: {error}") from None
    send(numbers, None if step is None else int(step), "Call")


class _Listener:
    def __init__(self, earlier: Any) -> None:
        self._earlier = earlier

    def __call__(self, number: int, frame: FrameType | None) -> None:
        global _asked_to_stop
        _asked_to_stop = True
        if callable(self._earlier):
            self._earlier(number, frame)


_is_listening = False


def should_stop(*, all_ranks: bool = False) -> bool:
    """Whether the job has been told to stop. The script then has `gracePeriod` to save and exit.

    From the first call on the main thread, SIGTERM no longer ends the process. Ranks may get the
    signal a step apart. With `all_ranks` the call is a collective, which gives all one answer.
    """
    global _is_listening
    if "MUSTER_JOB" not in os.environ:
        return False
    if not _is_listening:
        try:
            signal.signal(signal.SIGTERM, _Listener(signal.getsignal(signal.SIGTERM)))
            _is_listening = True
        except ValueError:
            pass  # Only the main thread may.
    distributed = _distributed() if all_ranks else None
    if not distributed:
        return _asked_to_stop
    device = "cuda" if distributed.get_backend() == "nccl" else "cpu"
    votes = sys.modules["torch"].tensor([int(_asked_to_stop)], device=device)
    distributed.all_reduce(votes)
    return bool(votes.item())
