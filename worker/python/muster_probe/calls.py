"""The calls that this process makes on its groups, and the threads that are held in them."""

from __future__ import annotations

import threading
import weakref
from collections import Counter, deque
from threading import get_ident
from time import time_ns
from typing import Any, Callable

from .channels import Call, Channel, GroupChannel
from .gpu import Gpu
from .groups import Group, Groups
from .link import SLOT_BYTES, SLOTS
from .stacks import Json, Spot, caller

MOST_WORKS_KEPT = 64
_new = object.__new__


def bytes_in(tensors: Any) -> int | None:
    if not isinstance(tensors, (list, tuple)):
        return None if tensors.is_sparse else int(tensors.numel() * tensors.element_size())
    total = 0
    for tensor in tensors:
        size = bytes_in(tensor)
        if size is None:
            return None
        total += size
    return total


def _name_of(thread: int) -> str:
    """Empty for PyTorch's own threads, which current_thread() would add to Python's."""
    return str(getattr(vars(threading)["_active"].get(thread), "name", ""))


class Calls:
    def __init__(self, groups: Groups, gpu: Gpu, main_thread: int) -> None:
        self._groups, self._gpu = groups, gpu
        self.ring: Any = bytearray(SLOTS * SLOT_BYTES)  # the link's, once there is one
        # By the id of their Work. A weak dictionary's callbacks would swallow a Ctrl-C.
        self._by_work: dict[int, tuple[Callable[[], Any], list[Call]]] = {}
        self._prune_at = 64
        # A call that fails may never retire, and only its Work tells it from one that hangs.
        self._kept_works: deque[tuple[Call, Any]] = deque(maxlen=MOST_WORKS_KEPT)
        self._main_thread = main_thread
        self.serial = 0
        self.bytes_reduced = 0  # by all_reduce from Python, over the whole world
        self.replays = 0
        self.captured: Counter[tuple[Channel, GroupChannel]] | None = None  # during a capture

        # Each by thread.
        self.inside: dict[int, Call] = {}
        self.awaited: dict[int, list[Call]] = {}
        self.batches: dict[int, list[Call]] = {}
        # The script gets the Work that a hook saw only if that is still alive. It holds tensors.
        self.handed: dict[int, Any] = {}

    def enter(
        self, group: Group, via: GroupChannel, op: str, peer: int, device: Any, place: Spot | None
    ) -> Call | None:
        """A collective, or a transfer with `peer`. One that is only captured gives None."""
        if via.id not in self._groups.channels:  # It had made room for newer ones.
            self._groups.keep(via)
        is_transfer = op in ("send", "recv")
        channel = self._groups.pair(group, via.backend, op, peer) if is_transfer else via
        if via.backend == "nccl":
            if device is not None and device.index is not None and device.index != via.device:
                self._groups.use_gpu(via, device.index)
            if via.device is not None:
                self._gpu.device = via.device
            if self._gpu.device is not None and self._gpu.is_capturing():
                self.capture(channel, via, 1)
                return None
        call = channel.enter(op, place)
        call.via = via
        return call

    def capture(self, channel: Channel, via: GroupChannel, count: int) -> None:
        if self.captured is not None:
            self.captured[channel, via] += count
        else:
            why = "calls are captured in a graph that is no torch.cuda.CUDAGraph"
            self._groups.lose_sight(why, channel)

    def begin(self, call: Call, is_async: bool = True, issued_since_ns: int = 0) -> Call:
        call.thread = get_ident()
        if call.thread != self._main_thread and call.task == -1:
            call.thread_name = _name_of(call.thread)
        call.note, call.outer = call.make_note(), self.inside.get(call.thread)
        self._announce(call)
        if call.via is not None:
            if call.via.backend == "nccl" and not issued_since_ns:
                self._mark_arrival(call, is_async)
            call.via.open.append(call)
            call.began_ns = issued_since_ns or time_ns()
        return call

    def repeat(self, pattern: Json, task: int, is_async: bool) -> Call | None:
        """Enters and begins a collective like an earlier one, unless it needs a closer look."""
        via = pattern["via"]
        if self.inside or via.id not in self._groups.channels:
            return None
        is_on_gpu = via.backend == "nccl"
        if is_on_gpu and (self._gpu.device != via.device or self._gpu.is_capturing()):
            return None
        call = _new(Call)
        call.__dict__ = pattern.copy()
        call.number = via.entered = via.entered + 1
        call.task = task
        via.calls.append(call)
        self._announce(call)
        if is_on_gpu:
            self._mark_arrival(call, is_async)
        while via.open and via.open[0].has_ended:  # Freed now, it is still in the CPU's cache.
            via.open.popleft()
        via.open.append(call)
        call.began_ns = time_ns()
        return call

    def _announce(self, call: Call) -> None:
        serial = call.serial = self.serial = self.serial + 1
        note, start = call.note % (serial, call.number), serial % SLOTS * SLOT_BYTES
        if (size := len(note)) <= SLOT_BYTES:
            self.ring[start : start + size] = note
        self.inside[call.thread] = call

    def _mark_arrival(self, call: Call, is_async: bool) -> None:
        call.arrival = self._gpu.mark(False, call.task if is_async else -1)
        call.held_from = 0 if is_async else call.serial

    def end(self, call: Call, work: Any = None) -> None:
        """It has been issued, and may go on for long."""
        call.issued_ns = time_ns()
        if call.outer is not None:
            self.inside[call.thread], call.outer = call.outer, None
        else:
            self.inside.pop(call.thread, None)
        via = call.via
        if via is None:
            call.has_ended = True
            return
        if via.backend == "nccl":
            if call.thread in self.batches:
                call.is_batched, call.held_from = True, 0
                self.batches[call.thread].append(call)
                return
            if call.held_from and call.arrival:
                call.departure = self._gpu.mark(True)
        if work is not None:
            if call.implicit and via.backend == "gloo":
                self.drop_ended_works()
                self._kept_works.append((call, work))
            if call.implicit and not call.is_handed:
                call.work = weakref.ref(work)
            else:
                self.remember(work, [call])
        if via.is_recorded is None and (call.channel is via or via.backend == "nccl"):
            self._groups.check_recorder(via, call.began_ns)

    def begin_setup(self, name: str, op: str, ranks: list[int], detail: str = "") -> Call:
        """One that waits for peers, and that no backend counts."""
        call = self._groups.channel(name, "Setup", ranks, "").enter(op, caller())
        call.detail = detail
        return self.begin(call)

    def withdraw(self, call: Call) -> None:
        call.via = None
        self.end(call)
        call.channel.withdraw(call)

    def remember(self, work: Any, calls: list[Call]) -> None:
        if len(self._by_work) >= self._prune_at:
            self._by_work = {key: it for key, it in self._by_work.copy().items() if it[0]()}
            self._prune_at = 64 + 2 * len(self._by_work)
        reference = weakref.ref(work)
        self._by_work[id(work)] = reference, calls
        for call in calls:
            call.work = reference

    def of_work(self, work: Any) -> list[Call]:
        known = self._by_work.get(id(work))
        return known[1] if known and known[0]() is work else []

    def drop_ended_works(self) -> bool:
        """Whether any is left. Two threads may do this at once."""
        for kept in list(self._kept_works):
            if not kept[1].is_completed():
                return True
            kept[0].has_ended = True
            try:
                self._kept_works.remove(kept)
            except ValueError:
                continue
        return False

    def close(self, groups: list[Group]) -> None:
        """They are destroyed or aborted, and nothing can wait on them any more."""
        for group in groups:
            for channel in group.channels:
                channel.is_closed = True
        self._kept_works.clear()
        self.handed.clear()
