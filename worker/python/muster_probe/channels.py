"""Channels, on each of which every member must make the same calls in the same order.

A process group has one for each backend. Sends from one rank to another have their own, and so do
calls such as new_group that wait for peers and that PyTorch does not number.
"""

from __future__ import annotations

import builtins
import functools
import json
import math
from collections import deque
from types import CodeType
from typing import Any, Callable

from .flight_recorder import Recorder
from .gpu import Mark
from .stacks import Json, Spot, frame_json

CALLS_KEPT = 16
MOST_OPEN = 2048  # A host runs at most 1,024 launches ahead of its GPU.
_SAME_EACH_TIME = (
    *("channel", "via", "op", "bytes", "place", "site"),
    *("implicit", "doing", "is_handed", "thread", "note"),
)


@functools.lru_cache(maxsize=1024)
def _place_text(place: Spot | None) -> str:
    return json.dumps(frame_json(place))


class Call:
    bytes: int | None = None
    root: int | None = None
    implicit = False  # PyTorch made it for the script, and will wait for it out of our sight
    is_handed = False  # the script gets its Work
    doing = ""
    task = -1  # the backward pass that made it
    is_guessed = False
    detail = ""  # what else its members must agree on
    thread_name = ""  # unless the main thread made it

    serial = thread = 0
    note = b""
    via: GroupChannel | None = None  # the backend that carries it
    outer: Call | None = None  # the call of the same thread within which it was made
    # If a hook announced it, the instruction that made it. The autograd engine's threads have none.
    site: tuple[CodeType | None, int] | None = None
    began_ns = issued_ns = 0
    is_batched = False

    has_ended = False  # for certain; else the flight recorder is asked
    work: Callable[[], Any] | None = None  # a weak reference, since a Work holds tensors
    arrival: Mark | None = None
    departure: Mark | None = None
    held_from = 0  # the serial after which its stream's work waits for it

    def __init__(self, channel: Channel, number: int, op: str, place: Spot | None) -> None:
        self.channel = channel
        self.number = number
        self.op = op
        self.place = place

    def json(self) -> Json:
        known = {"number": self.number, "op": self.op, "bytes": self.bytes, "root": self.root}
        origin = {"implicit": self.implicit, "doing": self.doing, "guessed": self.is_guessed}
        maker = {"place": frame_json(self.place), "thread": self.thread_name}
        return {**known, **origin, **maker, "detail": self.detail}

    def make_note(self) -> builtins.bytes:
        """For the ring, with blanks for its serial and its number. json.dumps is too slow."""
        size = "" if self.bytes is None else f'"bytes":{self.bytes},'
        root = "" if self.root is None else f'"root":{self.root},'
        origin = f'"implicit":true,"doing":"{self.doing}",' if self.implicit else ""
        if self.thread_name:
            origin += f'"thread":{json.dumps(self.thread_name)},'
        known = (
            f'"channel":{self.channel.quoted_id},"call":{{{size}{root}{origin}'
            f'"op":"{self.op}","place":{_place_text(self.place)}'
        )
        return f'{{"serial":%d,{known.replace("%", "%%")},"number":%d}}}}\0'.encode()

    def pattern(self) -> Json:
        """The fields of any other call that is made as this one was."""
        return {name: getattr(self, name) for name in _SAME_EACH_TIME}


class Channel:
    def __init__(self, name: str, kind: str, backend: str, members: list[int]) -> None:
        self.id = name
        self.quoted_id = json.dumps(name)
        self.kind = kind
        self.backend = backend
        self.members = members  # empty for the whole world
        self.entered = 0
        self.is_counted = True  # whether `entered` means what it does on other ranks
        self.calls: deque[Call] = deque(maxlen=CALLS_KEPT)

    def enter(self, op: str, place: Spot | None) -> Call:
        self.entered += 1
        call = Call(self, self.entered, op, place)
        self.calls.append(call)
        return call

    def catch_up(self) -> None:
        """Counts the calls that were not announced."""

    def withdraw(self, call: Call) -> None:
        """One that PyTorch refused."""
        call.has_ended = True
        if call in self.calls:
            self.calls.remove(call)
        self.entered = min(self.entered, call.number - 1)

    def json(self) -> Json:
        known = {"id": self.id, "kind": self.kind, "backend": self.backend}
        count = {"entered": self.entered, "counted": self.is_counted}
        return {**known, **count, "members": self.members}


class GroupChannel(Channel):
    """One backend of a process group. Its calls are numbered as PyTorch's hooks announce them."""

    def __init__(self, name: str, members: list[int], group_name: str, recorder: Recorder) -> None:
        super().__init__(name, "Group", recorder.family, members)
        self.group_name = group_name
        self.recorder = recorder
        self.is_recorded: bool | None = None  # not known before the first call
        self.is_closed = self.can_recover = False
        self.counter: Callable[[], int | None] = lambda: None  # the backend's own
        self.open: deque[Call] = deque(maxlen=MOST_OPEN)  # that may not have ended, sends too
        self.device: int | None = None
        self.gpu = self.host_id = ""

    def json(self) -> Json:
        return {**super().json(), "gpu": self.gpu, "hostId": self.host_id}


class Backward:
    """One pass, and the numbers of the calls that DDP made in it."""

    def __init__(self, first: int, place: Spot | None, arrival: Mark | None) -> None:
        self.first, self.place, self.arrival = first, place, arrival
        self.last: float = math.inf


class CounterChannel(GroupChannel):
    """With no hooks it follows the backend's counter, which also counts what DDP calls from C++.

    Some backends count sends too, which not every member makes, so those are taken off.
    """

    def __init__(self, name: str, members: list[int], group_name: str, recorder: Recorder) -> None:
        super().__init__(name, members, group_name, recorder)
        self.passes: deque[Backward] = deque(maxlen=MOST_OPEN // 2)
        self._skipped = 0
        self._skips: deque[tuple[int, int]] = deque([(0, 0)], maxlen=256)  # count, total skipped

    def catch_up(self) -> None:
        count = self.counter()
        if count is not None:
            self.entered = count - self._skipped

    def skip(self, before: int) -> None:
        """Takes off whatever has been counted since `before`."""
        count = self.counter()
        if count is not None and count > before:
            self._skipped += count - before
            self._skips.append((count, self._skipped))

    def number_at(self, count: int) -> int | None:
        """Of the call that brought the backend's counter to `count`."""
        return next((count - it for at, it in reversed(list(self._skips)) if at < count), None)
