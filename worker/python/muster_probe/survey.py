"""Which calls of a rank that stands still have not ended, and whether it waits for them."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict

from . import flight_recorder
from .calls import Calls
from .channels import CALLS_KEPT, Call, Channel, CounterChannel, GroupChannel
from .focus import Focus
from .gpu import Gpu
from .groups import Groups
from .stacks import (
    Json,
    is_in_backward,
    is_in_destroy,
    is_in_distributed_code,
    is_waiting_for_thread,
)

MOST_UNFINISHED = 16


def _recorded_as_unfinished(calls: list[Call], entries: list[Json]) -> set[Call]:
    """An entry belongs to the call that its thread was making when it was written."""
    by_thread: dict[str, list[Call]] = defaultdict(list)
    has_threads = bool(entries) and "thread_id" in entries[0]
    for made in calls:
        by_thread[str(made.thread) if has_threads else ""].append(made)
    starts = {thread: [it.began_ns for it in own] for thread, own in by_thread.items()}
    found = set()
    for entry in filter(flight_recorder.is_unfinished, entries):
        thread, time = entry.get("thread_id", ""), entry["time_created_ns"]
        index = bisect_right(starts.get(thread, ()), time) - 1
        call = by_thread[thread][index] if index >= 0 else None
        if call is None or time > call.issued_ns:
            continue
        if not call.is_batched:
            found.add(call)
        elif "coalesced" in entry["profiling_name"] or not entry["profiling_name"].startswith(
            "nccl:"
        ):
            # The first NCCL backend's parts of a batch never retire. One entry stands for them.
            found.update(it for it in by_thread[thread] if it.began_ns <= time <= it.issued_ns)
    return found


class Survey:
    def __init__(self, groups: Groups, calls: Calls, gpu: Gpu, focus: Focus, wrapped: set[str]):
        self._groups, self._calls, self._gpu, self._focus = groups, calls, gpu, focus
        self._wrapped = wrapped  # the channels that a DDP model uses
        self._is_in_backward = is_in_backward(focus.trail)
        self._refused: set[Call] = set()
        self._held = {it: self._held_by(it) for it in {*calls.inside.copy(), *calls.awaited.copy()}}
        # The calls that the thread that trains is in, or waits for.
        self.own = self._held.pop(focus.thread, [])
        self.unfinished: list[Call] = []
        self.queued: list[Call] = []

    def _held_by(self, thread: int) -> list[Call]:
        held, call = list(self._calls.awaited.get(thread, ())), self._calls.inside.get(thread)
        while call is not None:
            # No hook says that a call has raised.
            if call.site and call.site[0] and (thread, *call.site) not in self._focus.sites:
                self._refused.add(call)
            else:
                held.append(call)
            call = call.outer
        # An exception from a signal handler can leave a wrapper's call on record.
        is_stale = thread == self._focus.thread and not self._focus.is_in_hook
        return [it for it in held if not (is_stale and (it.issued_ns or not it.site))]

    def channels(self, with_history: bool) -> list[Json]:
        self._calls.drop_ended_works()
        known = [
            it for channel in self._groups.numbered() for it in self._on(channel, with_history)
        ]
        self.unfinished = [it for it in known if not it.has_ended]
        self.queued = list(filter(self._is_queued, self.unfinished))
        by_channel: dict[Channel, list[Call]] = defaultdict(list)
        for call in (*known, *self.own, *(it for held in self._held.values() for it in held)):
            by_channel[call.channel].append(call)
        return [
            {**channel.json(), "calls": self._describe(channel, by_channel[channel])}
            for channel in self._groups.channels.copy().values()
        ]

    def _on(self, via: GroupChannel, with_history: bool) -> list[Call]:
        """Those that may not have ended, and those that only the recorder knows."""
        calls = [it for it in via.open.copy() if not it.has_ended and it not in self._refused]
        for call in calls:
            call.has_ended = via.is_closed or bool(call.departure and call.departure.is_reached)
        issued = [it for it in calls if it.issued_ns and not it.has_ended]
        if via.is_closed:
            return []
        if via.is_recorded and not via.recorder.counters():
            self._groups.check_recorder(via, self._groups.began_at_ns)
        if via.is_recorded is False:
            return self._unrecorded(via, issued)
        has_others = isinstance(via, CounterChannel) and (
            (with_history and via.backend == "gloo") or via.recorder.may_have_unfinished()
        )
        if not issued and not has_others:
            return calls
        if via.backend == "nccl":
            self._gpu.prepare_thread()
        entries = via.recorder.entries(only_unfinished=True)
        entries = flight_recorder.entries_of(via.group_name, entries, self._groups.began_at_ns)
        unfinished = _recorded_as_unfinished(issued, entries)
        for call in issued:
            call.has_ended |= call not in unfinished and not self._is_queued(call)
        return calls + (self._made_in_cpp(via, entries) if isinstance(via, CounterChannel) else [])

    def _made_in_cpp(self, channel: CounterChannel, entries: list[Json]) -> list[Call]:
        taken = {it.number for it in channel.open.copy() if it.channel is channel}
        passes = list(channel.passes)
        firsts = [it.first for it in passes]
        calls: dict[int, Call] = {}
        for entry in entries:
            count = entry["op_id" if channel.backend == "gloo" else "collective_seq_id"]
            is_transfer = entry.get("is_p2p") or entry["profiling_name"] == "nccl:coalesced"
            number = None if is_transfer else channel.number_at(count)
            if number is None or number in taken:
                continue
            # One call may be in several parts, whose names may be others'.
            call = Call(
                channel, number, "" if number in calls else flight_recorder.op_of(entry), None
            )
            call.bytes = flight_recorder.bytes_of(entry) if call.op else None
            call.implicit, call.has_ended = True, not flight_recorder.is_unfinished(entry)
            index = bisect_right(firsts, number) - 1
            if index >= 0 and number <= passes[index].last:
                call.doing, call.place = "backward", passes[index].place
                call.arrival = passes[index].arrival
            calls[number] = call
        return list(calls.values())

    def _unrecorded(self, via: GroupChannel, issued: list[Call]) -> list[Call]:
        """gloo's Work tells as well as the recorder, while it lives. NCCL's is not to be asked."""
        for call in issued:
            work = (
                call.work() if call.work and via.backend == "gloo" and call.channel is via else None
            )
            call.has_ended |= work is None or work.is_completed()
        is_in_ddp = bool(self._focus.trail) and "/torch/nn/parallel/" in self._focus.trail[-1][0]
        may_guess = isinstance(via, CounterChannel) and via.backend == "gloo"
        if not (may_guess and via.id in self._wrapped and (self._is_in_backward or is_in_ddp)):
            return issued
        # The calls that Python did not make are taken for DDP's.
        last_known = via.calls[-1].number if via.calls else 0
        first = max(last_known, via.entered - (MOST_UNFINISHED if self._is_in_backward else 1)) + 1
        op = "all_reduce" if self._is_in_backward else ""
        guessed = [Call(via, number, op, None) for number in range(first, via.entered + 1)]
        for call in guessed:
            call.implicit = call.is_guessed = True
        return issued + guessed

    def _is_queued(self, call: Call) -> bool:
        is_seen = self._gpu.state is not None and not self._groups.unobserved
        return is_seen and call.arrival is not None and not call.arrival.is_reached

    def _describe(self, channel: Channel, live: list[Call]) -> list[Json]:
        if not channel.is_counted:
            return []
        calls = {it.number: it for it in (*channel.calls.copy(), *live) if it not in self._refused}
        done: list[Json] = []
        unfinished: list[Json] = []
        is_live = set(live)
        for _, call in sorted(calls.items()):
            state = self._state_of(call) if call in is_live else "Done"
            if state == "Done":
                done.append({**call.json(), "state": state})
            elif len(unfinished) < MOST_UNFINISHED:
                unfinished.append({**call.json(), "state": state, "queued": self._is_queued(call)})
            else:
                break
        kept = done[-CALLS_KEPT if channel.kind == "Group" else -1 :] + unfinished
        return sorted(kept, key=lambda call: int(call["number"]))

    def _state_of(self, call: Call) -> str:
        if call.channel.backend == "nccl":
            return self._state_on_gpu(call)
        if call in self.own:
            return "Waiting" if call.op == "DDP" else "Blocked"
        if any(call in held for held in self._held.values()):
            return "Waiting" if is_waiting_for_thread(self._focus.trail) else "Pending"
        if call.has_ended:
            return "Done"
        # Without hooks, a call that Python made for DDP cannot be told from the script's.
        is_torchs = call.implicit or (self._is_in_backward and call.site is None)
        is_in_torch = self._is_in_backward or is_in_distributed_code(self._focus.trail)
        is_elsewhere = any(it.op != "DDP" for it in self.own)
        return "Waiting" if is_torchs and is_in_torch and not is_elsewhere else "Pending"

    def _state_on_gpu(self, call: Call) -> str:
        """NCCL's calls return at once, and the host then waits wherever it next needs a result."""
        # The first call may make the communicator, for which the host itself waits.
        if call in self.own and not call.issued_ns and call.number == 1:
            return "Blocked"
        if call.has_ended and not (call in self.own and self._groups.unobserved):
            return "Done"
        if self._holds_up_the_rest(call):
            return "Blocked"
        # A future's wait leaves no trace but the calls that are stuck behind it.
        is_awaited = call.held_from or call.implicit or call in self.own or self.queued
        is_awaited = is_awaited or is_in_destroy(self._focus.trail)
        return "Waiting" if is_awaited or call.arrival is None else "Pending"

    def _holds_up_the_rest(self, call: Call) -> bool:
        """Whether the GPU is in it, and can come to no other call before it has ended."""
        mark = call.departure or call.arrival
        if mark is None or not (call.arrival and call.arrival.is_reached):
            return False
        if any(it.channel.backend == "gloo" for it in self.own):  # That wait may end first.
            return False
        held_from = call.held_from
        if not held_from and call.task != -1 and call.channel.id in self._wrapped:
            same_pass = [it.serial for it in self.unfinished if it.task == call.task]
            is_over = not self._is_in_backward or max(same_pass) < self._calls.serial
            held_from = max(same_pass) if is_over else 0
        return held_from > 0 and all(
            it.channel is call.channel
            or (it.serial > held_from and it.arrival and it.arrival.stream is mark.stream)
            for it in self.queued
        )
