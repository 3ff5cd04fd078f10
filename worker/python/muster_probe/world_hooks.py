"""Hooks on the making and destroying of process groups."""

from __future__ import annotations

import sys
from typing import Any

from . import flight_recorder
from .channels import Call
from .joining import request_of
from .probe import Probe
from .safety import Function, guarded, replace
from .stacks import caller, frame_json


def named_arguments(function: Function, args: Any, kwargs: Any) -> dict[str, Any]:
    """Empty if the function is going to refuse them."""
    import inspect  # PyTorch has imported it by now.

    try:
        return dict(inspect.signature(function).bind(*args, **kwargs).arguments)
    except TypeError:
        return {}


class _Hooks:
    def __init__(self, probe: Probe, c10d: Any) -> None:
        self._probe = probe
        self._c10d = c10d

    def _see_timeout(self, arguments: dict[str, Any]) -> None:
        if hasattr(arguments.get("timeout"), "total_seconds"):
            seconds = min(arguments["timeout"].total_seconds(), 1e8)
            self._probe.timeout = max(self._probe.timeout, seconds)

    @guarded("init_process_group")
    def before_init(self, original: Function, args: Any, kwargs: Any) -> bool:
        if self._c10d.is_initialized():
            return False
        probe, arguments = self._probe, named_arguments(original, args, kwargs)
        join = request_of(arguments)
        join.update(place=frame_json(caller()), ordinal=probe.joins.get(join["size"], 0) + 1)
        probe.join = join
        probe.endings.see_handled(sys.exc_info()[1])
        self._see_timeout(arguments)
        flight_recorder.turn_on(str(arguments.get("backend")))
        probe.wake()
        probe.report()
        return True

    @guarded("init_process_group")
    def after_init(self) -> None:
        probe, c10d = self._probe, self._c10d
        if probe.join is None:
            return
        if c10d.is_initialized():
            rank, size = c10d.get_rank(), c10d.get_world_size()
            probe.begin_world(rank, size)
            probe.groups.adopt(c10d.GroupMember.WORLD)
            probe.join = {**probe.join, "state": "Joined", "rank": rank, "size": size}
        else:
            probe.join = {**probe.join, "state": "Failed"}
        probe.report()

    @guarded("collectives")
    def before_destroy(self, group: Any) -> None:
        probe = self._probe
        probe.see_exception()
        if group is not None and group is not self._c10d.GroupMember.WORLD:
            probe.groups.forget(group)
        elif probe.join and probe.join["state"] == "Joined":
            probe.keep_calls()
            probe.groups.forget(None)
            probe.join = {**probe.join, "state": "Left", "leftAt": frame_json(caller())}
            probe.report()

    @guarded("collectives")
    def before_new_group(self, original: Function, args: Any, kwargs: Any) -> Call | None:
        arguments = named_arguments(original, args, kwargs)
        self._see_timeout(arguments)
        return self._probe.groups.begin_new_group(arguments.get("ranks"))

    @guarded("collectives")
    def after_new_group(self, call: Call | None, group: Any) -> None:
        if call is not None:
            self._probe.groups.end(call, None)
        if isinstance(group, self._c10d.ProcessGroup):
            self._probe.groups.adopt(group)

    def init(self, original: Function) -> Function:
        def function(*args: Any, **kwargs: Any) -> Any:
            is_watched = self.before_init(original, args, kwargs)
            try:
                return original(*args, **kwargs)
            finally:
                if is_watched:
                    self.after_init()

        return function

    def destroy(self, original: Function) -> Function:
        def function(*args: Any, **kwargs: Any) -> Any:
            self.before_destroy(args[0] if args else kwargs.get("group"))
            return original(*args, **kwargs)

        return function

    def new_group(self, original: Function) -> Function:
        def function(*args: Any, **kwargs: Any) -> Any:
            call, group = self.before_new_group(original, args, kwargs), None
            try:
                group = original(*args, **kwargs)
                return group
            finally:
                self.after_new_group(call, group)

        return function

    def split_group(self, original: Function) -> Function:
        def function(*args: Any, **kwargs: Any) -> Any:
            group = original(*args, **kwargs)
            self.after_new_group(None, group)
            return group

        return function


def watch_worlds(probe: Probe, c10d: Any) -> None:
    hooks = _Hooks(probe, c10d)
    replace(c10d, "init_process_group", hooks.init)
    replace(c10d, "destroy_process_group", hooks.destroy)
    replace(c10d, "new_group", hooks.new_group)
    replace(c10d, "split_group", hooks.split_group)
