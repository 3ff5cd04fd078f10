"""What a thread waits for, other than a collective: a store, a lock, a queue or a child."""

from __future__ import annotations

import os
from threading import get_ident
from types import FrameType
from typing import Any, Iterator

from . import stacks
from .safety import guarded
from .stacks import Json, Spot

MOST_ORIGINS = 256
LONGEST_NAME = 200
_LOCK_LIBRARIES = (
    *("/filelock/", "/portalocker/", "/fasteners/", "/lockfile/", "/flufl/lock/", "/locket/"),
    "/torch/utils/file_baton.py",
)
# Of the standard library: the end of a path, its functions or any, and the kind.
_STANDARD_WAITS = (
    ("/multiprocessing/queues.py", ("_finalize_join",), "UnreadQueue"),
    ("/multiprocessing/queues.py", ("get", "put", "join"), "Queue"),
    ("/queue.py", ("get", "put", "join"), "Queue"),
    ("/multiprocessing/process.py", ("join",), "Child"),
    ("/multiprocessing/pool.py", ("wait", "next", "join"), "Child"),
    ("/concurrent/futures/process.py", ("run", "shutdown", "_python_exit"), "Child"),
    ("/subprocess.py", ("wait", "communicate"), "Child"),
    ("/concurrent/futures/_base.py", ("result", "wait", "as_completed"), "Future"),
    ("/multiprocessing/synchronize.py", ("__enter__",), "Lock"),
    ("/multiprocessing/synchronize.py", ("wait",), "Event"),
    ("/threading.py", ("join",), "Thread"),
    ("/threading.py", ("acquire",), "Lock"),
    ("/threading.py", ("wait",), "Event"),
)


def _library_frames(frame: FrameType | None) -> Iterator[FrameType]:
    """Those below the user's innermost, from the inside."""
    while frame is not None and not stacks.is_own(frame.f_code.co_filename):
        if not stacks.is_probe(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def _holder_of(inode: int) -> int:
    """A line is `1: FLOCK ADVISORY WRITE 4711 08:01:1234 0 EOF`. A waiter's has an arrow."""
    try:
        with open("/proc/locks") as locks:
            rows = [line.split() for line in locks if "->" not in line]
    except OSError:
        return 0
    pids = {int(it[4]) for it in rows if len(it) > 5 and it[5].endswith(f":{inode}")}
    return max(pids.pop(), 0) if len(pids) == 1 else 0


class Blockers:
    def __init__(self) -> None:
        # Each by thread.
        self.in_store: dict[int, Any] = {}  # the key or keys
        self.in_lock: set[int] = set()
        self.wanted_file: dict[int, tuple[str, int]] = {}  # its path and inode
        self._origins: dict[object, Spot | None] = {}

    def note_origin(self, key: object) -> None:
        """At exit, none of the user's code is left on the stack."""
        if len(self._origins) >= MOST_ORIGINS:
            self._origins.pop(next(iter(self._origins)), None)
        self._origins[key] = stacks.caller()

    def begin_lock(self, descriptor: int) -> None:
        self.in_lock.add(get_ident())
        try:
            path, inode = os.readlink(f"/proc/self/fd/{descriptor}"), os.fstat(descriptor).st_ino
        except OSError:
            return  # The call will say what is wrong.
        self.wanted_file[get_ident()] = path, inode

    def end_lock(self, is_taken: bool) -> None:
        self.in_lock.discard(get_ident())
        if is_taken:
            self.wanted_file.pop(get_ident(), None)

    @guarded("waits outside collectives")
    def find(self, thread: int, frame: FrameType | None) -> Json | None:
        keys = self.in_store.get(thread)
        if keys is not None:
            name = ", ".join(map(str, keys)) if isinstance(keys, (list, tuple)) else str(keys)
            # A part of a secret could not be known for one.
            return {"kind": "Store", "name": name if len(name) <= LONGEST_NAME else ""}
        frames = list(_library_frames(frame))
        files = [it.f_code.co_filename for it in frames]
        if thread in self.in_lock or any(part in it for it in files for part in _LOCK_LIBRARIES):
            path, inode = self.wanted_file.get(thread, ("", 0))
            return {"kind": "FileLock", "name": path, "pid": inode and _holder_of(inode)}
        found = None
        for it, file in zip(frames, files):
            if not stacks.is_standard(file):
                break
            for end, functions, kind in _STANDARD_WAITS:
                if file.endswith(end) and it.f_code.co_name in functions:
                    found = kind, it
        return found and self._describe(*found)

    def _describe(self, kind: str, frame: FrameType) -> Json:
        if kind == "UnreadQueue":
            origin = self._origins.get(getattr(frame.f_locals.get("thread"), "ident", None))
            return {"kind": kind, "place": stacks.frame_json(origin)}
        if kind == "Child" and frame.f_code.co_filename.endswith("/multiprocessing/process.py"):
            child = frame.f_locals["self"]
            place = stacks.frame_json(self._origins.get(child.name))
            return {"kind": kind, "name": child.name, "pid": child.pid, "place": place}
        return {"kind": kind}
