"""The process groups of this process, and the calls that it makes on them from Python."""

from __future__ import annotations

import os
import sys
import time
import weakref
from threading import get_ident
from typing import Any, Callable

from .channels import Call, Channel, GroupChannel
from .safety import guarded
from .stacks import caller

MOST_CHANNELS = 64
# Which argument's size must be the same on every member.
_SIZED_BY = {"all_reduce": 0, "broadcast": 0, "reduce": 0, "all_gather": 0, "reduce_scatter": 1}


def _bytes_in(tensors: Any) -> int | None:
    if isinstance(tensors, (list, tuple)):
        sizes = [_bytes_in(it) for it in tensors]
        return None if None in sizes else sum(filter(None, sizes))
    return None if tensors.is_sparse else int(tensors.numel() * tensors.element_size())


def _device_in(arguments: Any) -> Any:
    for argument in arguments:
        is_list = isinstance(argument, (list, tuple))
        device = _device_in(argument) if is_list else getattr(argument, "device", None)
        if device is not None:
            return device
    return None


def gpu_of(device: Any) -> str:
    """What tells a GPU from the others of its machine."""
    if device is None or device.type != "cuda" or device.index is None:
        return ""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    if os.environ.get("NCCL_MULTI_RANK_GPU_ENABLE") == "1":
        return ""
    name = visible[device.index] if visible[0] and device.index < len(visible) else device.index
    uuid = getattr(sys.modules["torch"].cuda.get_device_properties(device), "uuid", "")
    return f"{name} ({uuid})" if uuid else str(name)


def _counter_of(group: Any, device_type: str) -> Callable[[], int | None]:
    # Held weakly, or destroy_process_group would leave its connections open.
    reference, device = weakref.ref(group), sys.modules["torch"].device(device_type)

    def count() -> int | None:
        alive = reference()
        if alive is None:
            return None
        return int(alive._get_backend(device)._get_sequence_number_for_group())

    return count


class Group:
    def __init__(self, name: str, ranks: list[int]) -> None:
        self.name = name
        self.ranks = ranks
        self.by_device: dict[str, GroupChannel] = {}

    def channel_for(self, device: Any) -> GroupChannel | None:
        found = self.by_device.get(device.type) if device is not None else None
        return found or next(iter(self.by_device.values()), None)


class Groups:
    def __init__(self, note: Callable[[int, str], None]) -> None:
        self._note = note
        self._groups: weakref.WeakKeyDictionary[Any, Group] = weakref.WeakKeyDictionary()
        # By the id of their Work. A weak dictionary's callbacks would swallow a Ctrl-C.
        self._calls: dict[int, Call] = {}
        self._prune_at = 64
        self._world_name = ""
        self._world_size = self._rank = 0
        self.began_at_ns = 0
        self.channels: dict[str, Channel] = {}
        self.is_complete = True  # whether `channels` has all that were used
        self.serial = 0
        self.bytes_reduced = 0  # by all_reduce from Python, over the whole world

        self.inside: dict[int, Call] = {}  # by thread
        self.awaited: dict[int, Any] = {}  # the Work that a thread waits for

    def begin_world(self, name: str, rank: int, size: int) -> None:
        self._groups.clear()
        self._world_name, self._rank, self._world_size = name, rank, size
        self.channels, self.is_complete = {}, True
        self.began_at_ns = time.time_ns()

    def _keep(self, channel: Channel) -> None:
        if len(self.channels) >= MOST_CHANNELS:
            self.is_complete = False
            del self.channels[next(name for name in self.channels if ":0/" not in name)]
        self.channels[channel.id] = channel

    def _members(self, ranks: list[int]) -> list[int]:
        return [] if len(ranks) == self._world_size else sorted(ranks)

    @guarded("collectives")
    def adopt(self, process_group: Any) -> Group | None:
        known = self._groups.get(process_group)
        if known or not self._world_name:
            return known
        world = sys.modules["torch.distributed.distributed_c10d"]._world
        ranks = world.pg_group_ranks.get(process_group)
        if ranks is None:
            return None
        name = world.pg_names[process_group]
        group = Group(f"{self._world_name}:{name}", sorted(ranks, key=ranks.get))
        self._groups[process_group] = group
        by_backend: dict[str, GroupChannel] = {}
        for entry in world.pg_backend_config[process_group].split(","):
            device_type, _, backend = entry.partition(":")
            if backend not in ("gloo", "nccl"):
                raise LookupError(f"the backend {backend} is not followed")
            if backend not in by_backend:
                members = self._members(group.ranks)
                channel = GroupChannel(f"{group.name}/{backend}", backend, members, name)
                channel.counter = _counter_of(process_group, device_type)
                channel.catch_up()
                by_backend[backend] = channel
                self._keep(channel)
            group.by_device[device_type] = by_backend[backend]
        return group

    def forget(self, process_group: Any) -> None:
        """Before one is destroyed, or with None all. Their channels keep their last counts."""
        for key, group in list(self._groups.items()):
            if process_group is None or key is process_group:
                for channel in group.by_device.values():
                    channel.catch_up()
                    channel.counter = lambda: None

    def _remember(self, work_id: int, call: Call) -> None:
        if len(self._calls) >= self._prune_at:
            self._calls = {
                key: it for key, it in self._calls.copy().items() if it.work and it.work()
            }
            self._prune_at = 64 + 2 * len(self._calls)
        self._calls[work_id] = call

    def _call_of(self, work: Any) -> Call | None:
        call = self._calls.get(id(work))
        return call if call and call.work and call.work() is work else None

    def held(self) -> dict[int, Call | None]:
        """For each thread that is in a call or waits for one, that call, if it is known."""
        awaited = {thread: self._call_of(work) for thread, work in self.awaited.copy().items()}
        return {**self.inside.copy(), **awaited}

    def numbered(self) -> list[GroupChannel]:
        return [it for it in list(self.channels.values()) if isinstance(it, GroupChannel)]

    def count(self) -> int:
        """It grows with every call."""
        for channel in self.numbered():
            channel.catch_up()
        return sum(channel.entered for channel in list(self.channels.values()))

    def _begin(self, call: Call) -> Call:
        self.serial += 1
        self._note(self.serial, call.text(self.serial))
        self.inside[get_ident()] = call
        return call

    def begin_collective(self, process_group: Any, op: str, arguments: Any) -> Call | None:
        group = self.adopt(process_group)
        device = _device_in(arguments)
        channel = group.channel_for(device) if group else None
        if channel is None or channel.catch_up() is None:
            return None
        if channel.backend == "nccl" and not channel.gpu and op != "barrier":
            channel.gpu = gpu_of(device)
        call = channel.enter(op, caller())
        if len(arguments) > _SIZED_BY.get(op, len(arguments)):
            call.bytes = _bytes_in(arguments[_SIZED_BY[op]])
        if op == "all_reduce" and not channel.members:
            self.bytes_reduced += call.bytes or 0
        call.root = getattr(arguments[-1], "rootRank", None) if arguments else None
        if call.root is not None and group and 0 <= call.root < len(group.ranks):
            call.root = group.ranks[call.root]
        return self._begin(call)

    def begin_other(self, name: str, kind: str, op: str, ranks: list[int], backend: str) -> Call:
        channel = self.channels.get(name)
        if channel is None:
            channel = Channel(name, kind, backend, self._members(ranks))
            self._keep(channel)
        return self._begin(channel.enter(op, caller()))

    def begin_transfer(self, group: Group, backend: str, op: str, peer: int) -> Call:
        ends = [self._rank, group.ranks[peer]]
        source, target = ends if op == "send" else reversed(ends)
        return self.begin_other(f"{group.name} {source}>{target}", "Pair", op, ends, backend)

    def begin_new_group(self, ranks: Any) -> Call | None:
        # Anything else may be an iterator, which looking would use up.
        if ranks is not None and not isinstance(ranks, (list, tuple, range)):
            return None
        members = sorted(map(int, range(self._world_size) if ranks is None else ranks))
        if self._rank not in members:
            return None
        name = f"{self._world_name} new_group {hash(tuple(members)):x}"
        return self.begin_other(name, "Setup", "new_group", members, "")

    def end(self, call: Call, work: Any) -> None:
        self.inside.pop(get_ident(), None)
        if work is not None:
            call.work = weakref.ref(work)
            self._remember(id(work), call)
        channel = call.channel
        if isinstance(channel, GroupChannel):
            channel.catch_up()
            # It was refused, or joined a batch that has a number of its own.
            if channel.entered < call.number and call in channel.calls:
                channel.calls.remove(call)
