"""Finds the script's variable that keeps a tensor, or a graph, of every step."""

from __future__ import annotations

import dis
import sys
from types import CodeType, FrameType
from typing import Any, Iterator

from .stacks import Spot, is_own

LONG_CHAIN = 24


def _is_running_total(tensor: Any) -> bool:
    node, length = tensor.grad_fn, 0
    while node is not None and length < LONG_CHAIN:
        # A weighted average has a product between its sums.
        inner = [it for it, _ in node.next_functions if it is not None]
        inner += [it for each in inner for it, _ in each.next_functions if it is not None]
        kind = type(node)
        node, length = next((it for it in inner if type(it) is kind), None), length + 1
    return node is not None


def _hoards(value: Any, steps: int) -> bool:
    tensor = sys.modules["torch"].Tensor
    if type(value) is tensor:
        return _is_running_total(value)
    if type(value) is not list or len(value) < steps:
        return False
    last = value[-1] if type(value[-1]) is tuple else (value[-1],)
    return any(type(it) is tensor and it.grad_fn is not None for it in last)


def _variables(frame: FrameType) -> Iterator[tuple[str, Any]]:
    own = dict(frame.f_locals)
    yield from own.items()
    yield from getattr(own.get("self"), "__dict__", {}).copy().items()


def _line_that_adds(code: CodeType, name: str) -> int | None:
    found, line = None, code.co_firstlineno
    starts, instructions = dict(dis.findlinestarts(code)), list(dis.get_instructions(code))
    for it, following in zip(instructions, instructions[1:]):
        line = starts.get(it.offset) or line
        adds = it.opname.startswith("STORE") or following.argval in ("append", "extend")
        if adds and it.argval == name:
            found = line
    return found


def find_hoard(frame: FrameType | None, steps: int) -> tuple[str, Spot | None] | None:
    """Its name, and the line that adds to it."""
    while frame is not None:
        code = frame.f_code
        for name, value in _variables(frame) if is_own(code.co_filename) else ():
            if _hoards(value, steps):
                line = _line_that_adds(code, name)
                return name, (code.co_filename, line, code.co_name) if line else None
        frame = frame.f_back
    return None
