"""Channels, on each of which every member must make the same calls in the same order.

A process group has one for each backend. Sends from one rank to another have their own, and so do
calls such as new_group that wait for peers and that PyTorch does not number.
"""

from __future__ import annotations

import functools
import json
from collections import deque
from typing import Any, Callable

from .stacks import Json, Spot, frame_json

CALLS_KEPT = 8


@functools.lru_cache(maxsize=1024)
def _place_text(place: Spot | None) -> str:
    return json.dumps(frame_json(place))


class Call:
    __slots__ = ("bytes", "channel", "number", "op", "place", "root", "work")

    def __init__(self, channel: Channel, number: int, op: str, place: Spot | None) -> None:
        self.channel = channel
        self.number = number
        self.op = op
        self.place = place
        self.bytes: int | None = None
        self.root: int | None = None
        self.work: Callable[[], Any] | None = None  # a weak reference, since a Work holds tensors

    def json(self) -> Json:
        known = {"number": self.number, "op": self.op, "bytes": self.bytes, "root": self.root}
        return {**known, "place": frame_json(self.place), "state": "Done"}

    def text(self, serial: int) -> str:
        """For the ring. Every call pays for this, and json.dumps takes five times as long."""
        size = "" if self.bytes is None else f'"bytes":{self.bytes},'
        root = "" if self.root is None else f'"root":{self.root},'
        return (
            f'{{"serial":{serial},"channel":{self.channel.quoted_id},"call":{{{size}{root}'
            f'"number":{self.number},"op":"{self.op}","place":{_place_text(self.place)}}}}}'
        )


class Channel:
    def __init__(self, name: str, kind: str, backend: str, members: list[int]) -> None:
        self.id = name
        self.quoted_id = json.dumps(name)
        self.kind = kind
        self.backend = backend
        self.members = members  # empty for the whole world
        self.entered = 0
        self.gpu = ""
        self.calls: deque[Call] = deque(maxlen=CALLS_KEPT)

    def enter(self, op: str, place: Spot | None) -> Call:
        self.entered += 1
        self.calls.append(Call(self, self.entered, op, place))
        return self.calls[-1]

    def json(self) -> Json:
        known = {"id": self.id, "kind": self.kind, "backend": self.backend, "gpu": self.gpu}
        return {**known, "members": self.members, "entered": self.entered}


class GroupChannel(Channel):
    """It follows the backend's own counter, which also counts what DDP calls from C++.

    Some backends count sends too, which not every member makes, so those are taken off.
    """

    def __init__(self, name: str, backend: str, members: list[int], group_name: str) -> None:
        super().__init__(name, "Group", backend, members)
        self.group_name = group_name
        self.counter: Callable[[], int | None] = lambda: None
        self._skipped = 0
        self._skips: deque[tuple[int, int]] = deque([(0, 0)], maxlen=256)  # count, total skipped

    def catch_up(self) -> int | None:
        count = self.counter()
        if count is not None:
            self.entered = count - self._skipped
        return count

    def skip(self, before: int) -> None:
        """Takes off whatever has been counted since `before`."""
        count = self.counter()
        if count is not None and count > before:
            self._skipped += count - before
            self._skips.append((count, self._skipped))

    def number_at(self, count: int) -> int | None:
        """Of the call that brought the backend's counter to `count`."""
        return next((count - it for at, it in reversed(list(self._skips)) if at < count), None)
