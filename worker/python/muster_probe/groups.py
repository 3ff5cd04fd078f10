"""The process groups of this process, and their channels."""

from __future__ import annotations

import os
import sys
import time
import weakref
from collections import deque
from typing import Any, Callable

from .channels import Channel, CounterChannel, GroupChannel
from .flight_recorder import Recorder
from .gpu import name_of
from .safety import guarded, limits
from .stacks import Json

MOST_CHANNELS = 64
MOST_MADE = 8
LONGEST_TIMEOUT = 1e8


def has_hooks() -> bool:
    return hasattr(sys.modules["torch._C._distributed_c10d"].ProcessGroup, "register_pre_hook")


def _counter_of(group: Any, device: Any) -> Callable[[], int | None]:
    # Held weakly, or destroy_process_group would leave its connections open.
    reference = weakref.ref(group)

    def count() -> int | None:
        alive = reference()
        if alive is None:
            return None
        return int(alive._get_backend(device)._get_sequence_number_for_group())

    try:
        count()
    except RuntimeError:
        if has_hooks():  # nccl-lazy keeps no count, and the hooks need none.
            return lambda: None
        raise
    return count


class Group:
    def __init__(self, name: str, ranks: list[int]) -> None:
        self.name = name
        self.ranks = ranks
        self.by_device: dict[str, GroupChannel] = {}
        self.channels: list[GroupChannel] = []
        # What its backends had counted, for as long as no hook has announced a call.
        self.counts_unannounced: list[int | None] | None = None
        self.unhook: Callable[[Any], None] = lambda _: None

    def channel_for(self, device: Any) -> GroupChannel | None:
        return self.by_device.get(device.type) if device is not None else None

    def counts(self) -> list[int | None]:
        return [channel.counter() for channel in self.channels]

    def skip_counts(self, before: list[int | None]) -> None:
        """After calls that not every member makes."""
        for channel, count in zip(self.channels, before):
            if isinstance(channel, CounterChannel) and count is not None:
                channel.skip(count)

    def channel_of_barrier(self, options: Any) -> GroupChannel | None:
        """It has no tensor to go by. With None, only the backends' counts will tell."""
        if len(self.channels) == 1:
            return self.channels[0]
        device = getattr(options, "device", None)
        return self.channel_for(device) if device is not None and device.type != "cpu" else None

    def channel_that_counted(self, before: list[int | None]) -> GroupChannel | None:
        moved = (it for it, count in zip(self.channels, before) if it.counter() != count)
        uncounted = (it for it, count in zip(self.channels, before) if count is None)
        return next(moved, None) or next(uncounted, None)


class Groups:
    def __init__(self) -> None:
        self._groups: weakref.WeakKeyDictionary[Any, Group] = weakref.WeakKeyDictionary()
        self.world_name = ""
        self.world_size = self.rank = 0
        self.began_at_ns = 0
        self.channels: dict[str, Channel] = {}
        self.made: deque[Json] = deque(maxlen=MOST_MADE)  # the latest calls of new_group
        self.is_complete = True  # whether `channels` has all that were used
        self.unobserved = ""  # why some calls cannot be seen
        self.timeout = self.extension = 0.0  # a wait may last for their sum

    def begin_world(self, name: str, rank: int, size: int) -> None:
        self._groups.clear()
        self.world_name, self.rank, self.world_size = name, rank, size
        self.channels, self.is_complete = {}, True
        self.made.clear()
        self.began_at_ns = time.time_ns()

    def see_timeouts(self, *values: Any) -> None:
        for value in values:
            if hasattr(value, "total_seconds"):
                self.timeout = max(self.timeout, min(value.total_seconds(), LONGEST_TIMEOUT))

    def keep(self, channel: Channel) -> None:
        if len(self.channels) >= MOST_CHANNELS:
            self.is_complete = False
            del self.channels[next(name for name in self.channels if ":0/" not in name)]
        self.channels[channel.id] = channel

    def _members(self, ranks: list[int]) -> list[int]:
        return [] if len(ranks) == self.world_size else sorted(ranks)

    def channel(self, name: str, kind: str, ranks: list[int], backend: str) -> Channel:
        channel = self.channels.get(name)
        if channel is None:
            channel = Channel(name, kind, backend, self._members(ranks))
            self.keep(channel)
        return channel

    def pair(self, group: Group, backend: str, op: str, peer: int) -> Channel:
        if peer < 0:
            self.is_complete = False  # Whose send it takes is not known.
            return self.channel(f"{group.name} any>{self.rank}", "Pair", group.ranks, backend)
        ends = [self.rank, group.ranks[peer]]
        source, target = ends if op == "send" else reversed(ends)
        return self.channel(f"{group.name} {backend} {source}>{target}", "Pair", ends, backend)

    def find(self, process_group: Any) -> Group | None:
        return self._groups.get(process_group)

    @guarded("collectives")
    def adopt(self, process_group: Any) -> Group | None:
        """Gives None for one that is known already."""
        world = sys.modules["torch.distributed.distributed_c10d"]._world
        ranks = world.pg_group_ranks.get(process_group)
        if ranks is None or not self.world_name or process_group in self._groups:
            return None
        name = world.pg_names[process_group]
        group = Group(f"{self.world_name}:{name}", sorted(ranks, key=ranks.get))
        self._groups[process_group] = group
        for device in process_group._device_types:
            backend = process_group._get_backend(device)
            known = next((it for it in group.channels if it.recorder.name == backend.name()), None)
            channel = known or self._add_backend(group, name, backend)
            if channel:
                group.by_device[device.type] = channel
            if channel and not known:
                channel.counter = _counter_of(process_group, device)
                channel.catch_up()
        if not process_group._device_types:
            self.lose_sight(f"a group is a {type(process_group).__name__}, which has no backend")
        return group

    def _add_backend(self, group: Group, group_name: str, backend: Any) -> GroupChannel | None:
        recorder = Recorder(backend.name())
        if recorder.family not in ("gloo", "nccl"):
            if recorder.family != "fake":
                self.lose_sight(f"muster does not follow the backend {recorder.name}")
            return None
        kind = GroupChannel if has_hooks() else CounterChannel
        name, members = f"{group.name}/{recorder.family}", self._members(group.ranks)
        channel = kind(name, members, group_name, recorder)
        options = getattr(backend, "options", None)
        self.see_timeouts(getattr(options, "_timeout", None))
        channel.can_recover = bool(getattr(options, "enable_reconfigure", False))
        if not recorder.is_expected:
            channel.is_recorded = False
            limits["collectives made from C++"] = "this PyTorch keeps no record of gloo's"
        group.channels.append(channel)
        self.keep(channel)
        return channel

    @staticmethod
    def use_gpu(channel: GroupChannel, device: int) -> None:
        channel.device, channel.gpu = device, name_of(device) or ""
        # With either, NCCL lets ranks share a GPU.
        may_share = os.environ.get("NCCL_MULTI_RANK_GPU_ENABLE") == "1"
        channel.host_id = str(os.getpid()) if may_share else os.environ.get("NCCL_HOSTID", "")

    def lose_sight(self, why: str, *uncounted: Channel) -> None:
        self.unobserved = self.unobserved or why
        self.is_complete = False
        for channel in uncounted:
            channel.is_counted = False

    def check_recorder(self, channel: GroupChannel, since_ns: int) -> None:
        """After a call that was certainly made."""
        channel.is_recorded = channel.recorder.shows(channel.group_name, since_ns)
        if not channel.is_recorded:
            self.unobserved = self.unobserved or channel.recorder.why_silent()

    @guarded("collectives")
    def check_hooks(self) -> None:
        for group in list(self._groups.values()):
            before = group.counts_unannounced
            has_counted = before is not None and group.counts() != before
            # Read again, because a hook comes before the count.
            if has_counted and group.counts_unannounced is before:
                version = sys.modules["torch"].__version__
                why = f"the hooks of PyTorch {version} do not announce a group's calls"
                self.lose_sight(why, *group.channels)

    def chosen(self, process_group: Any) -> list[Group]:
        """That group, or with None all."""
        groups = list(self._groups.items())
        return [group for key, group in groups if process_group is None or key is process_group]

    def release(self, process_group: Any) -> None:
        """Before it is destroyed. Its channels keep their last counts."""
        self.check_hooks()
        for group in self.chosen(process_group):
            group.counts_unannounced = None
            for channel in group.channels:
                channel.catch_up()
                channel.counter = lambda: None

    @guarded("the end")
    def unhook(self) -> None:
        self.release(None)
        for key, group in list(self._groups.items()):
            group.unhook(key)
        self._groups.clear()

    def numbered(self) -> list[GroupChannel]:
        return [it for it in list(self.channels.values()) if isinstance(it, GroupChannel)]

    def count(self) -> int:
        """It grows with every call."""
        for channel in self.numbered():
            channel.catch_up()
        return sum(channel.entered for channel in list(self.channels.values()))
