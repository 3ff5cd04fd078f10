"""Hooks on the making and destroying of process groups."""

from __future__ import annotations

import sys
from typing import Any

from . import flight_recorder
from .channels import Call
from .joining import request_of
from .probe import Probe
from .safety import Invocation, watch
from .stacks import Json, caller, frame_json
from .store_wait import wait_for_store


class _Hooks:
    def __init__(self, probe: Probe, c10d: Any) -> None:
        self._probe = probe
        self._c10d = c10d

    def _see_timeout(self, arguments: dict[str, Any]) -> None:
        if hasattr(arguments.get("timeout"), "total_seconds"):
            seconds = min(arguments["timeout"].total_seconds(), 1e8)
            self._probe.timeout = max(self._probe.timeout, seconds)

    def before_init(self, invocation: Invocation) -> Json | None:
        if self._c10d.is_initialized():
            return None
        probe, arguments = self._probe, invocation.arguments()
        join = request_of(arguments)
        join.update(place=frame_json(caller()), ordinal=probe.joins.get(join["size"], 0) + 1)
        probe.join = join
        probe.endings.see_handled(sys.exc_info()[1])
        self._see_timeout(arguments)
        flight_recorder.turn_on(str(arguments.get("backend")))
        probe.wake()
        probe.report()
        wait_for_store(join)
        return join

    def after_init(self, invocation: Invocation, join: Json) -> None:
        probe, c10d = self._probe, self._c10d
        probe.join = {**join, "state": "Joined" if invocation.has_returned else "Failed"}
        if invocation.has_returned:
            rank, size = c10d.get_rank(), c10d.get_world_size()
            probe.join.update(rank=rank, size=size)
            probe.begin_world(rank, size)
            probe.groups.adopt(c10d.GroupMember.WORLD)
        probe.report()

    def before_destroy(self, invocation: Invocation) -> None:
        probe, group = self._probe, invocation.arguments().get("group")
        probe.see_exception()
        if group is not None and group is not self._c10d.GroupMember.WORLD:
            probe.groups.forget(group)
        elif probe.join and probe.join["state"] == "Joined":
            probe.keep_calls()
            probe.groups.forget(None)
            probe.join = {**probe.join, "state": "Left", "leftAt": frame_json(caller())}
            probe.report()

    def before_new_group(self, invocation: Invocation) -> list[Call]:
        arguments = invocation.arguments()
        self._see_timeout(arguments)
        call = self._probe.groups.begin_new_group(arguments.get("ranks"))
        return [call] if call else []

    def after_new_group(self, invocation: Invocation, calls: list[Call]) -> None:
        for call in calls:
            self._probe.groups.end(call, None)
        if isinstance(invocation.result, self._c10d.ProcessGroup):
            self._probe.groups.adopt(invocation.result)


def watch_worlds(probe: Probe, c10d: Any) -> None:
    hooks = _Hooks(probe, c10d)
    watch(c10d, "init_process_group", "init_process_group", hooks.before_init, hooks.after_init)
    watch(c10d, "destroy_process_group", "collectives", hooks.before_destroy)
    watch(c10d, "new_group", "collectives", hooks.before_new_group, hooks.after_new_group)
    watch(c10d, "split_group", "collectives", lambda _: [], hooks.after_new_group)
