"""Hooks on the making and destroying of process groups."""

from __future__ import annotations

import sys
from threading import get_ident
from typing import Any

from . import flight_recorder
from .call_hooks import hook_calls
from .channels import Call
from .groups import Group, has_hooks
from .joining import request_of
from .probe import Probe
from .safety import Invocation, guarded, watch
from .stacks import Json, caller, frame_json
from .store_wait import wait_for_store

MOST_RANKS_NAMED = 16


class _Hooks:
    def __init__(self, probe: Probe, c10d: Any) -> None:
        self._probe = probe
        self._c10d = c10d
        self._making: dict[int, list[Call]] = {}  # by thread, the calls of its new_group

    @guarded("collectives")
    def _adopt(self, process_group: Any) -> None:
        if isinstance(process_group, self._c10d.ProcessGroup):
            group = self._probe.groups.adopt(process_group)
            if group and group.channels and has_hooks():
                hook_calls(self._probe, process_group, group)

    def before_init(self, invocation: Invocation) -> Json | None:
        if self._c10d.is_initialized():
            return None
        probe, arguments = self._probe, invocation.arguments()
        join = request_of(arguments)
        join.update(place=frame_json(caller()), ordinal=probe.joins.get(join["size"], 0) + 1)
        probe.join = join
        probe.endings.see_handled(sys.exc_info()[1])
        probe.groups.see_timeouts(arguments.get("timeout"))
        flight_recorder.turn_on(str(arguments.get("backend")))
        probe.wake()
        probe.report()
        wait_for_store(join)
        return join

    def after_init(self, invocation: Invocation, join: Json) -> None:
        if invocation.has_returned:
            self._begin_world(join)
        else:
            self._probe.join = {**join, "state": "Failed"}
        self._probe.report()

    def _begin_world(self, join: Json) -> None:
        rank, size = self._c10d.get_rank(), self._c10d.get_world_size()
        self._probe.begin_world(rank, size)
        self._probe.join = {**join, "state": "Joined", "rank": rank, "size": size}
        self._adopt(self._c10d.GroupMember.WORLD)

    def before_destroy(self, invocation: Invocation) -> tuple[list[Group], bool] | None:
        probe, group = self._probe, invocation.arguments().get("group")
        probe.see_exception()
        if group is self._c10d.GroupMember.WORLD:
            group = None
        if group is None and not (probe.join and probe.join["state"] == "Joined"):
            return None
        if group is None:
            probe.keep_calls()
        probe.groups.release(group)
        if group is None and probe.join:
            left = {"state": "Left", "leftAt": frame_json(caller()), "leaving": True}
            probe.join = {**probe.join, **left}
            probe.report()
        probe.settle_gloo()
        return probe.groups.chosen(group), group is None

    def after_destroy(self, _: Invocation, state: tuple[list[Group], bool]) -> None:
        probe, (groups, is_world) = self._probe, state
        probe.calls.close(groups)
        if is_world and probe.join:
            probe.join = {**probe.join, "leaving": False}
            probe.end_kept_calls()
            probe.report()

    def before_abort(self, invocation: Invocation) -> None:
        self._probe.calls.close(self._probe.groups.chosen(invocation.args[0]))

    def before_new_group(self, invocation: Invocation) -> list[Call]:
        self._probe.groups.see_timeouts(invocation.arguments().get("timeout"))
        calls = self._making[get_ident()] = []
        return calls

    def after_naming(self, invocation: Invocation, calls: list[Call]) -> None:
        """Members meet under the group's name, which is their own count of new_group's calls."""
        if not invocation.has_returned:
            return
        probe, groups, name = self._probe, self._probe.groups, str(invocation.result)
        members = sorted(map(int, invocation.arguments()["ranks"]))
        is_member = groups.rank in members
        known = {"name": name, "size": len(members), "ranks": members[:MOST_RANKS_NAMED]}
        groups.made.append({**known, "place": frame_json(caller()), "formed": not is_member})
        if is_member:
            channel = f"{groups.world_name} new_group {hash(tuple(members)):x}"
            calls.append(probe.calls.begin_setup(channel, "new_group", members, name))
            probe.report()  # gloo may abort if it meets the members of another group.

    def _begin_split(self, process_group: Any, op: str) -> list[Call]:
        """NCCL's split waits for all of the parent's members, even those that it leaves out."""
        parent = process_group and self._probe.groups.find(process_group)
        if not parent or all(it.backend != "nccl" for it in parent.channels):
            return []
        return [self._probe.calls.begin_setup(f"{parent.name} split", op, parent.ranks)]

    def after_finding_parent(self, invocation: Invocation, calls: list[Call]) -> None:
        if invocation.result is not None:
            calls += self._begin_split(invocation.args[0], "new_group")

    def before_split(self, invocation: Invocation) -> list[Call]:
        arguments = invocation.arguments()
        self._probe.groups.see_timeouts(arguments.get("timeout"))
        parent = arguments.get("parent_pg") or self._c10d.GroupMember.WORLD
        return self._begin_split(parent, "split_group")

    def calls_of_new_group(self, _: Invocation) -> list[Call] | None:
        return self._making.get(get_ident())

    def after_new_group(self, invocation: Invocation, calls: list[Call]) -> None:
        probe = self._probe
        self._making.pop(get_ident(), None)
        for call in reversed(calls):
            probe.calls.end(call)
        if calls and probe.groups.made and invocation.has_returned:
            probe.groups.made[-1]["formed"] = True
        is_world = invocation.has_returned and invocation.result is self._c10d.GroupMember.WORLD
        if is_world and probe.join and not probe.groups.find(invocation.result):  # It has shrunk.
            self._begin_world(probe.join)
        self._adopt(invocation.result)


def watch_worlds(probe: Probe, c10d: Any) -> None:
    hooks, subject = _Hooks(probe, c10d), "collectives"
    watch(c10d, "init_process_group", "init_process_group", hooks.before_init, hooks.after_init)
    for name in ("destroy_process_group", "_abort_process_group"):
        watch(c10d, name, subject, hooks.before_destroy, hooks.after_destroy)
    watch(c10d.ProcessGroup, "abort", subject, hooks.before_abort)
    watch(c10d, "new_group", subject, hooks.before_new_group, hooks.after_new_group)
    watch(c10d, "_process_group_name", subject, hooks.calls_of_new_group, hooks.after_naming)
    watch(c10d, "_get_split_source", subject, hooks.calls_of_new_group, hooks.after_finding_parent)
    watch(c10d, "split_group", subject, hooks.before_split, hooks.after_new_group)
    for name in ("_new_group_with_tag", "shrink_group"):
        watch(c10d, name, subject, lambda _: [], hooks.after_new_group)
