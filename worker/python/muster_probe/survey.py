"""Which calls of a rank that stands still have not ended, and whether it waits for them."""

from __future__ import annotations

from typing import NamedTuple

from . import flight_recorder
from .channels import CALLS_KEPT, Call, Channel, GroupChannel
from .groups import Groups
from .safety import limits
from .stacks import Json, Trail, is_in_backward, is_in_distributed_code, is_waiting_for_thread

MOST_UNFINISHED = 16


class Focus(NamedTuple):
    """The thread that trains, and where it is."""

    thread: int = 0
    trail: Trail = ()
    is_in_hook: bool = False


class Survey:
    def __init__(self, groups: Groups, focus: Focus, wrapped: set[str]) -> None:
        self._groups = groups
        self._trail = focus.trail
        self._of_others = groups.held()
        own = self._of_others.pop(focus.thread, None)
        # An exception from a signal handler can leave a call on record that has long ended.
        self._own = own if focus.is_in_hook else None
        self._wrapped = wrapped  # the channels that a DDP model uses
        self._entries: dict[str, list[Json]] = {}
        self._unfinished_transfers: set[str] = set()  # groups' names

    def channels(self, with_history: bool) -> list[Json]:
        for backend in {channel.backend for channel in self._groups.numbered()}:
            if not flight_recorder.exists_for(backend):
                limits["collectives made from C++"] = f"this PyTorch keeps no record of {backend}'s"
            elif (with_history and backend == "gloo") or flight_recorder.may_have_unfinished(
                backend
            ):
                self._entries[backend] = flight_recorder.entries(backend) or []
        # Groups come before their pairs, which need what the groups' entries have shown.
        channels = sorted(self._groups.channels.copy().values(), key=lambda it: it.kind != "Group")
        return [{**channel.json(), "calls": self._calls_on(channel)} for channel in channels]

    def _state_of(self, call: Call) -> str | None:
        """If a thread is in this call, or waits for it."""
        if call is self._own:
            is_certain = call.channel.backend != "nccl" and call.op != "DDP"
            return "Blocked" if is_certain else "Waiting"
        if call in self._of_others.values():
            return "Waiting" if is_waiting_for_thread(self._trail) else "Pending"
        return None

    def _calls_on(self, channel: Channel) -> list[Json]:
        calls = self._recorded(channel) if isinstance(channel, GroupChannel) else {}
        held = [it for it in (self._own, *self._of_others.values()) if it and it.channel is channel]
        for call in (*channel.calls.copy(), *held):
            state = self._state_of(call) or calls.get(call.number, {}).get("state")
            calls[call.number] = {**call.json(), "state": state or self._unrecorded_state(call)}
        is_in_torch = is_in_backward(self._trail) or is_in_distributed_code(self._trail)
        is_in_cpp_call = is_in_torch and (self._own is None or self._own.op == "DDP")
        # NCCL's calls return at once, and the rank then waits wherever it next needs a result.
        if channel.backend == "nccl" or (is_in_cpp_call and channel.kind == "Group"):
            for found in calls.values():
                found["state"] = found["state"].replace("Pending", "Waiting")
        ordered = [calls[number] for number in sorted(calls)]
        done = [call for call in ordered if call["state"] == "Done"]
        unfinished = [call for call in ordered if call["state"] != "Done"]
        kept = done[-CALLS_KEPT if channel.kind == "Group" else -1 :] + unfinished[:MOST_UNFINISHED]
        return sorted(kept, key=lambda call: int(call["number"]))

    def _unrecorded_state(self, call: Call) -> str:
        channel = call.channel
        if channel.kind == "Pair":
            is_latest = call is channel.calls[-1]
            is_open = is_latest and channel.id.partition(" ")[0] in self._unfinished_transfers
            return "Pending" if is_open else "Done"
        if channel.backend != "gloo" or flight_recorder.exists_for("gloo"):
            return "Done"
        work = call.work() if call.work else None
        return "Pending" if work is not None and not work.is_completed() else "Done"

    def _recorded(self, channel: GroupChannel) -> dict[int, Json]:
        if not flight_recorder.exists_for(channel.backend):
            return self._guessed(channel)
        entries = self._entries.get(channel.backend, [])
        entries = flight_recorder.entries_of(channel, entries, self._groups.began_at_ns)
        if any(it.get("is_p2p") and flight_recorder.is_unfinished(it) for it in entries):
            self._unfinished_transfers.add(channel.id.rpartition("/")[0])
        return flight_recorder.calls_of(channel, entries)

    def _guessed(self, channel: GroupChannel) -> dict[int, Json]:
        """With no record, the calls that Python did not make are taken for DDP's."""
        in_backward = is_in_backward(self._trail)
        if channel.id not in self._wrapped or not (in_backward or self._is_in_ddp()):
            return {}
        last_known = channel.calls[-1].number if channel.calls else 0
        first = max(last_known, channel.entered - (MOST_UNFINISHED if in_backward else 1)) + 1
        guess = {"op": "all_reduce" if in_backward else "", "state": "Pending", "guessed": True}
        return {number: {**guess, "number": number} for number in range(first, channel.entered + 1)}

    def _is_in_ddp(self) -> bool:
        return bool(self._trail) and "/torch/nn/parallel/" in self._trail[-1][0]
