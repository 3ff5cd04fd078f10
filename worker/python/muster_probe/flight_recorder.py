"""PyTorch's private record of collectives, which has those made from C++, and which have ended."""

from __future__ import annotations

import json
import math
import os
import sys
from typing import Any

from .channels import GroupChannel
from .safety import guarded
from .stacks import Json

_DUMPS = {"gloo": "_dump_fr_trace_json", "nccl": "_dump_nccl_trace_json"}
# In an entry's name without its underscores, the first of these that is found counts.
_OPS = (
    *("barrier", "all_reduce", "all_gather", "reduce_scatter", "all_to_all"),
    *("broadcast", "reduce", "gather", "scatter"),
)
_ELEMENT_BYTES = {
    **dict.fromkeys(("Double", "Long"), 8),
    **dict.fromkeys(("Float", "Int"), 4),
    **dict.fromkeys(("Half", "BFloat16", "Short"), 2),
    **dict.fromkeys(("Byte", "Char", "Bool"), 1),
}


def _dump_of(backend: str) -> Any:
    return getattr(sys.modules["torch._C._distributed_c10d"], _DUMPS[backend], None)


def exists_for(backend: str) -> bool:
    return _dump_of(backend) is not None and os.environ.get(_size_variable()) != "0"


def _size_variable() -> str:
    return "TORCH_FR_BUFFER_SIZE" if _dump_of("gloo") else "TORCH_NCCL_TRACE_BUFFER_SIZE"


def turn_on(backend: str) -> None:
    """Before the first group. gloo's entries can only be read all at once, so it keeps few."""
    if "TORCH_NCCL_TRACE_BUFFER_SIZE" not in os.environ:
        has_no_nccl = backend == "gloo" or _dump_of("nccl") is None
        os.environ.setdefault(_size_variable(), "64" if has_no_nccl else "2000")


@guarded("the flight recorder")
def counters(backend: str) -> list[tuple[int, int]]:
    """Enqueued and completed, for each group. Unlike the entries, they cost no call of CUDA."""
    groups = json.loads(_dump_of(backend)(False, False)).get("pg_status", {}).values()
    return [
        (int(group["last_enqueued_collective"]), int(group["last_completed_collective"]))
        for group in groups
    ]


def may_have_unfinished(backend: str) -> bool:
    found = counters(backend)
    return not found or any(enqueued != completed for enqueued, completed in found)


@guarded("the flight recorder")
def entries(backend: str) -> list[Json]:
    only_active = backend == "nccl"
    return list(json.loads(_dump_of(backend)(True, only_active)).get("entries", []))


def _bytes_of(entry: Json, op: str) -> int | None:
    side = "output" if op == "all_gather" else "input"
    sizes, types = entry.get(f"{side}_sizes"), entry.get(f"{side}_dtypes")
    is_even = op in ("all_reduce", "broadcast", "reduce", "all_gather", "reduce_scatter")
    is_plain = not any(word in entry["profiling_name"] for word in ("sparse", "coalesced"))
    if not (is_even and is_plain and sizes and types and set(types) <= set(_ELEMENT_BYTES)):
        return None
    return int(sum(math.prod(size) * _ELEMENT_BYTES[kind] for size, kind in zip(sizes, types)))


def is_unfinished(entry: Json) -> bool:
    return not entry["retired"] and entry.get("state") != "completed"


def entries_of(channel: GroupChannel, all_entries: list[Json], since_ns: int) -> list[Json]:
    """A group that was destroyed may have had the same name."""
    return [
        entry
        for entry in all_entries
        if entry["process_group"][0] == channel.group_name and entry["time_created_ns"] >= since_ns
    ]


def calls_of(channel: GroupChannel, own_entries: list[Json]) -> dict[int, Json]:
    calls: dict[int, Json] = {}
    for entry in own_entries:
        count = entry["op_id" if channel.backend == "gloo" else "collective_seq_id"]
        number = None if entry.get("is_p2p") else channel.number_at(count)
        if number is None:
            continue
        name = entry["profiling_name"].replace("_", "")
        op = next((op for op in _OPS if op.replace("_", "") in name), "")
        call = {"number": number, "op": op, "bytes": _bytes_of(entry, op)}
        if number in calls:  # One call in several parts, whose names may be others'.
            call.update(op="", bytes=None)
        calls[number] = {**call, "state": "Pending" if is_unfinished(entry) else "Done"}
    return calls
