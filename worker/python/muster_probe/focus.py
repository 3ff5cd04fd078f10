"""Where the threads of this process are, as plain values."""

from __future__ import annotations

from types import CodeType, FrameType
from typing import NamedTuple, Tuple

from . import stacks
from .stacks import Json, Trail

Lines = Tuple[Tuple[CodeType, int], ...]  # innermost first
Sites = Tuple[Tuple[int, CodeType, int], ...]


class Focus(NamedTuple):
    """The thread that trains, and where it is."""

    thread: int = 0
    trail: Trail = ()
    lines: Lines = ()
    is_in_hook: bool = False
    is_lone: bool = False  # no other thread could make a collective call
    sites: Sites = ()  # the instruction that each thread is at
    blocker: Json | None = None


def lines_of(frame: FrameType | None) -> Lines:
    lines = []
    while frame is not None:
        if not stacks.is_probe(frame.f_code.co_filename):
            lines.append((frame.f_code, frame.f_lineno or 0))
        frame = frame.f_back
    return tuple(lines)


def focus_on(thread: int, frames: dict[int, FrameType], is_still: bool) -> Focus:
    frame = frames.get(thread)
    focus = Focus(thread, stacks.trail_of(frame), is_in_hook=stacks.is_in_hook(frame))
    if not is_still:
        return focus
    others = (stacks.trail_of(it) for key, it in frames.items() if key != thread)
    return focus._replace(
        lines=lines_of(frame),
        is_lone=all(map(stacks.is_bystander, others)),
        sites=tuple((key, it.f_code, it.f_lasti) for key, it in frames.items()),
    )
