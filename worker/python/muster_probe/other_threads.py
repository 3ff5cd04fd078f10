"""Where the other threads of a rank that stands still are."""

from __future__ import annotations

import threading

from . import stacks
from .safety import guarded
from .stacks import Json
from .threads import own_threads

MOST_THREADS = 4


@guarded("other threads")
def other_threads(shown: int) -> Json | None:
    """Those that are in the user's code, but for the one that is `shown` anyway."""
    frames = stacks.frames_of_other_threads()
    for thread in (threading.get_ident(), shown, *own_threads):
        frames.pop(thread, None)
    trails = {thread: stacks.trail_of(frame) for thread, frame in frames.items()}
    own = [key for key, trail in trails.items() if any(stacks.is_own(it[0]) for it in trail)]
    if not own:
        return None
    names = {it.ident: it.name for it in threading.enumerate()}
    described = (
        {**stacks.stack_json(trails[it]), "thread": names.get(it, "")} for it in own[:MOST_THREADS]
    )
    return {"threads": list(described)}
