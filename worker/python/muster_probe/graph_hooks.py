"""Hooks on CUDA graphs. A call that is captured is made when its graph is replayed, each time."""

from __future__ import annotations

import weakref
from collections import Counter
from typing import Any

from .channels import Call, Channel, CounterChannel, GroupChannel
from .probe import Probe
from .safety import Invocation, watch
from .stacks import caller


class _Hooks:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._graphs: weakref.WeakKeyDictionary[Any, Counter[tuple[Channel, GroupChannel]]]
        self._graphs = weakref.WeakKeyDictionary()
        self._counts: dict[GroupChannel, int | None] = {}

    def begin_capture(self, _: Invocation) -> None:
        self._probe.calls.captured = Counter()
        numbered = self._probe.groups.numbered()
        self._counts = {it: it.counter() for it in numbered if isinstance(it, CounterChannel)}

    def end_capture(self, invocation: Invocation) -> None:
        captured, self._probe.calls.captured = self._probe.calls.captured or Counter(), None
        for channel, count in self._counts.items():
            # Without hooks, what C++ has captured is not known.
            is_captured = channel.counter() != count or any(via is channel for _, via in captured)
            if channel.backend == "nccl" and is_captured:
                why = "this PyTorch has no hooks that show the calls in a CUDA graph"
                self._probe.groups.lose_sight(why, channel, *(it for it, _ in captured))
        self._graphs[invocation.args[0]] = captured

    def begin_replay(self, invocation: Invocation) -> list[Call] | None:
        """One call stands for all that the graph makes on a channel, and has the last's number."""
        probe, replayed = self._probe, []
        probe.calls.replays += 1
        captured = self._graphs.get(invocation.args[0])
        if not captured:
            return None
        if probe.gpu.is_capturing():
            for (channel, via), count in captured.items():
                probe.calls.capture(channel, via, count)
            return None
        place, arrival = caller(), probe.gpu.mark()
        for (channel, via), count in captured.items():
            channel.entered += count - 1
            call = channel.enter("", place)
            call.via, call.arrival, call.doing = via, arrival, "a CUDA graph"
            call.implicit = True
            call.serial = call.held_from = probe.calls.serial = probe.calls.serial + 1
            replayed.append(call)
        return replayed

    def end_replay(self, _: Invocation, replayed: list[Call]) -> None:
        departure = self._probe.gpu.mark()
        for call in replayed:
            call.departure, call.has_ended = departure, departure is None
            if call.via is not None:
                call.via.open.append(call)


def watch_graphs(probe: Probe, module: Any) -> None:
    hooks, graph = _Hooks(probe), module.CUDAGraph
    watch(graph, "capture_begin", "CUDA graphs", hooks.begin_capture)
    watch(graph, "capture_end", "CUDA graphs", hooks.end_capture)
    watch(graph, "replay", "CUDA graphs", hooks.begin_replay, hooks.end_replay)
