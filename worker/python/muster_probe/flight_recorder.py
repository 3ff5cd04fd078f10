"""PyTorch's private record of collectives, which tells which of them have ended."""

from __future__ import annotations

import json
import math
import os
import sys

from .safety import guarded
from .stacks import Json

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
_SIZE_VARIABLES = ("TORCH_FR_BUFFER_SIZE", "TORCH_NCCL_TRACE_BUFFER_SIZE")


def _version() -> tuple[int, ...]:
    return tuple(int(part) for part in str(sys.modules["torch"].__version__).split(".")[:2])


def turn_on(backend: str) -> None:
    """Before the first group. From 2.15 it is on, and can be asked for its unfinished entries."""
    if _version() < (2, 15) and not any(name in os.environ for name in _SIZE_VARIABLES):
        # gloo's entries can only be read all at once, so it keeps few.
        os.environ[_SIZE_VARIABLES[_version() < (2, 8)]] = "64" if backend == "gloo" else "2000"


class Recorder:
    """The record of one backend, by the name that the backend gives itself."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.family = "nccl" if name.startswith("nccl") else name
        self.is_expected = name != "gloo" or _version() >= (2, 8)

    @guarded("the flight recorder")
    def _dump(self, with_entries: bool, only_unfinished: bool) -> Json:
        c10d = sys.modules["torch._C._distributed_c10d"]
        dump = c10d._dump_nccl_trace_json if self.name == "nccl" else c10d._dump_fr_trace_json
        which = {"backend": self.name} if self.name != "nccl" and _version() >= (2, 15) else {}
        return dict(json.loads(dump(with_entries, only_unfinished, **which)))

    def counters(self) -> list[tuple[str, str]]:
        """Enqueued and completed, for each group. Unlike the entries, they cost no call of CUDA."""
        groups = (self._dump(False, False) or {}).get("pg_status", {}).values()
        return [(it["last_enqueued_collective"], it["last_completed_collective"]) for it in groups]

    def may_have_unfinished(self) -> bool:
        return any(enqueued != completed for enqueued, completed in self.counters())

    def entries(self, only_unfinished: bool) -> list[Json]:
        return list((self._dump(True, only_unfinished) or {}).get("entries", []))

    def shows(self, group_name: str, since_ns: int) -> bool:
        return any(entries_of(group_name, self.entries(it), since_ns) for it in (True, False))

    def why_silent(self) -> str:
        setting = next((name for name in _SIZE_VARIABLES if os.environ.get(name)), "")
        if os.environ.get(setting) == "0":
            return f"{setting}=0 turns PyTorch's flight recorder off"
        version = sys.modules["torch"].__version__
        return f"the flight recorder of PyTorch {version} does not show the calls on {self.name}"


def entries_of(group_name: str, entries: list[Json], since_ns: int) -> list[Json]:
    """A group that was destroyed may have had the same name."""
    return [
        entry
        for entry in entries
        if entry["process_group"][0] == group_name and entry["time_created_ns"] >= since_ns
    ]


def is_unfinished(entry: Json) -> bool:
    # The parts of an uneven call never retire. An entry for the whole follows them.
    is_part = entry["profiling_name"].endswith("_oop")
    return not entry["retired"] and entry.get("state") != "completed" and not is_part


def op_of(entry: Json) -> str:
    name = entry["profiling_name"].replace("_", "")
    return next((op for op in _OPS if op.replace("_", "") in name), "")


def bytes_of(entry: Json) -> int | None:
    op = op_of(entry)
    side = "output" if op == "all_gather" else "input"
    sizes, types = entry.get(f"{side}_sizes"), entry.get(f"{side}_dtypes")
    is_even = op in ("all_reduce", "broadcast", "reduce", "all_gather", "reduce_scatter")
    name = entry["profiling_name"]
    is_plain = "sparse" not in name and ("coalesced" not in name or name.startswith("nccl"))
    if not (is_even and is_plain and sizes and types and set(types) <= set(_ELEMENT_BYTES)):
        return None
    return int(sum(math.prod(size) * _ELEMENT_BYTES[kind] for size, kind in zip(sizes, types)))
