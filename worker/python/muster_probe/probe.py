"""One process's probe: what the hooks have seen, and a thread that looks at the rest."""

from __future__ import annotations

import _thread
import atexit
import os
import signal
import sys
import threading
import time
from collections import deque
from types import FrameType
from typing import Callable

from . import flight_recorder, stacks
from .endings import Endings
from .groups import Groups
from .identity import identify
from .link import Link
from .pace import Pace
from .safety import guarded, limits
from .stacks import Json, Trail
from .survey import Focus, Survey
from .training import Training

# Uneven, so that samples do not fall into step with a loop.
TICKS = (0.21, 0.27, 0.23, 0.29, 0.19, 0.31, 0.25)
TICKS_UNTIL_STILL = 2
TICKS_BETWEEN_REPORTS = 4


class Probe:
    def __init__(self) -> None:
        self.identity = identify()
        self._address = os.environ["MUSTER_AGENT"]
        self._link: Link | None = None
        self.instead_of_waking: Callable[[], object] | None = None
        self._begin()
        atexit.register(self.finish)  # The first registered is the last to run.

    def _begin(self) -> None:
        self.groups = Groups(self._note)
        self.training = Training(self.groups)
        self.endings = Endings()
        self.join: Json | None = None
        self.joins: dict[int, int] = {}  # how many worlds of each size it has been in
        self.timeout = 0.0
        self.main_thread = threading.get_ident()
        self.is_awake = False
        self._pace = Pace()
        self._lock = threading.RLock()
        self._stage = "Running"
        self._pulse: tuple[object, ...] = ()
        self._ticks = self._moves = self._beats = self._still_ticks = 0
        self._samples: deque[Trail] = deque(maxlen=8)
        self._thread_name = ""
        self._is_lone = False
        self._last_calls: list[Json] | None = None

    @guarded("forked processes")
    def forget_parent(self) -> None:
        link, self._link = self._link, None
        self.identity = {**self.identity, "primary": False, "elastic": False}
        self._begin()
        if link:
            link.abandon()

    @guarded("this process")
    def wake(self) -> None:
        if self.instead_of_waking:
            self.instead_of_waking()
        if self.is_awake:
            return
        self.is_awake = True
        self._link = Link(self._address)
        self.report()
        # Not a threading.Thread, which scripts that join all threads would wait for.
        _thread.start_new_thread(self._watch, ())

    def _note(self, serial: int, text: str) -> None:
        if self._link:
            self._link.note(serial, text)

    def see_exception(self) -> None:
        """Whichever the calling thread is handling."""
        error = sys.exc_info()[1]
        if error is not None or self.endings.raised:
            self.endings.see_in_flight(error, self.training.steps, self.groups.serial)

    def begin_world(self, rank: int, size: int) -> None:
        self._last_calls = None
        self.joins[size] = self.joins.get(size, 0) + 1
        self.groups.begin_world(f"{size}.{self.joins[size]}", rank, size)

    def keep_calls(self) -> None:
        """Before the groups are destroyed, and their history with them."""
        self.groups.count()
        self._last_calls = self._survey(Focus(), self.endings.raised is not None)

    @guarded("reports")
    def report(self) -> None:
        """At once, from a hook, for what must be known even if the process then dies."""
        if self._link and self._lock.acquire(timeout=1):
            try:
                self._still_ticks = 0
                self._moves += 1
                self._samples.clear()
                self._send(stacks.trail_of(sys._getframe()))
            finally:
                self._lock.release()

    @guarded("the end")
    def finish(self) -> None:
        """The thread must be out of PyTorch by the time that Python stops it, or it aborts."""
        if not self._link or self._stage == "Finished" or not self._lock.acquire(timeout=2):
            return
        try:
            self._stage = "Finished"
            self._moves += 1
            self.endings.finish()
            if self._last_calls is None:
                self.keep_calls()
            self._send(())
        finally:
            self._lock.release()

    def _watch(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        sleep = time.sleep  # as it is before the script can patch it
        while self._stage != "Finished":
            pause = TICKS[self._ticks % len(TICKS)]
            # Until it has enough of them, the pace is sampled twice as often.
            is_eager = self.training.steps > 0 and self._still_ticks < 8 and self._pace.wants_more()
            for look in (self._sample, self._look) if is_eager else (self._look,):
                sleep(pause / 2 if is_eager else pause)
                with self._lock:
                    if self._stage != "Finished":
                        look()

    def _choose_thread(self, frames: dict[int, FrameType]) -> int:
        """The thread that trains, or that keeps the process from ending."""
        self._thread_name = ""
        if self.training.thread in frames and self.training.thread != self.main_thread:
            return self.training.thread or 0
        main = stacks.trail_of(frames.get(self.main_thread)) if self._stage == "Exiting" else ()
        if any(file.endswith("/threading.py") and name == "_shutdown" for file, _, name in main):
            for thread in threading.enumerate():
                if not thread.daemon and thread.ident in frames.keys() - {self.main_thread}:
                    self._thread_name = thread.name
                    return thread.ident or 0
        return self.main_thread

    def _focus(self) -> Focus:
        frames = stacks.of_all_threads(sys._current_frames)
        del frames[threading.get_ident()]  # This frame, which would make a cycle that holds all.
        main = frames.get(self.main_thread)
        self.endings.find_main_frame(main)
        if self.endings.has_left_main(main):
            self._stage = "Exiting"
            self.endings.see_uncaught()
        thread = self._choose_thread(frames)
        self._is_lone = self._still_ticks > 0 and all(
            stacks.is_bystander(stacks.trail_of(frame))
            for it, frame in frames.items()
            if it != thread
        )
        frame = frames.get(thread)
        return Focus(thread, stacks.trail_of(frame), stacks.is_in_hook(frame))

    def _is_recorded(self, backend: str) -> bool:
        is_used = any(channel.backend == backend for channel in self.groups.numbered())
        return is_used and flight_recorder.exists_for(backend)

    def _feel_pulse(self) -> None:
        # A GPU works through its queue while Python waits.
        on_gpu = flight_recorder.counters("nccl") if self._is_recorded("nccl") else None
        pulse = (self.training.steps, self.groups.count(), on_gpu, self._stage)
        self._still_ticks = self._still_ticks + 1 if pulse == self._pulse else 0
        if self._still_ticks == 0:
            self._pulse = pulse
            self._moves += 1
            self._samples.clear()

    def _is_waiting(self, focus: Focus) -> bool:
        if focus.is_in_hook and focus.thread in self.groups.held():
            return True
        if self._is_recorded("nccl"):
            return flight_recorder.may_have_unfinished("nccl")
        if not self.groups.channels or not stacks.is_in_backward(focus.trail):
            return False
        return not self._is_recorded("gloo") or flight_recorder.may_have_unfinished("gloo")

    @guarded("stacks")
    def _sample(self) -> None:
        focus = self._focus()
        self._pace.sample(self.training.steps, self._is_waiting(focus), focus.trail)

    @guarded("stacks")
    def _look(self) -> None:
        self._ticks += 1
        was_still = self._still_ticks >= TICKS_UNTIL_STILL
        focus = self._focus()
        self._feel_pulse()
        is_waiting = self._is_waiting(focus)
        self._pace.sample(self.training.steps, is_waiting, focus.trail)
        self._samples.append(focus.trail)
        self.endings.forget_caught_exit(self.training.steps)
        if self._still_ticks >= TICKS_UNTIL_STILL:
            if self._still_ticks % 2 == 0:
                self._see_exception_of(focus.thread)
                place = focus.trail if is_waiting else stacks.settled(self._samples)
                self._send(place, self._survey_still(focus))
        elif was_still or self._ticks % TICKS_BETWEEN_REPORTS == 1:
            self._see_exception_of(focus.thread)
            self._send(focus.trail)

    @guarded("exceptions in flight")
    def _see_exception_of(self, thread: int) -> None:
        if hasattr(sys, "_current_exceptions") and self._stage == "Running":
            found: object = stacks.of_all_threads(sys._current_exceptions).get(thread)
            error = found[1] if isinstance(found, tuple) else found  # a tuple before 3.12
            known = error if isinstance(error, BaseException) else None
            self.endings.see_in_flight(known, self.training.steps, self.groups.serial)

    @guarded("collectives")
    def _survey(self, focus: Focus, with_history: bool) -> list[Json]:
        survey = Survey(self.groups, focus, self.training.wrapped_channels())
        return survey.channels(with_history)

    def _survey_still(self, focus: Focus) -> list[Json] | None:
        channels = self._survey(focus, False)
        # A survey takes several looks, which agree only if nothing has moved between them.
        return channels if self._pulse[:2] == (self.training.steps, self.groups.count()) else None

    def _send(self, trail: Trail, calls: list[Json] | None = None) -> None:
        if self._link is None:
            return
        self._beats += 1
        groups, training, exit = self.groups, self.training, self.endings.exit
        has_left = self._stage == "Finished" or (self.join and self.join["state"] == "Left")
        channels = (self._last_calls if has_left else calls) or [
            channel.json() for channel in list(groups.channels.values())
        ]
        self._link.send(
            {
                **self.identity,
                "beat": self._beats,
                "pulse": self._moves,
                "stage": self._stage,
                "mainThread": f"0x{self.main_thread:016x}",
                "stack": {**stacks.stack_json(trail), "thread": self._thread_name},
                "steps": training.steps,
                "saves": training.saves,
                "lone": self._is_lone,
                "stepsAlone": training.steps_alone,
                "stepPlace": stacks.frame_json(training.step_place),
                "join": self.join,
                "timeout": f"{int(self.timeout)}s",
                "channels": channels,
                "complete": groups.is_complete and "collectives" not in limits,
                "otherTransport": "horovod.torch" in sys.modules or _uses_rpc(),
                "model": training.model,
                "checkups": list(training.checkups),
                "pace": self._pace.json(),
                "raised": self.endings.raised,
                "exit": exit and {"code": exit.get("code"), "place": exit["place"]},
                "limits": [f"{subject}: {why}" for subject, why in list(limits.items())],
            }
        )


def _uses_rpc() -> bool:
    return bool(getattr(sys.modules.get("torch.distributed.rpc"), "_init_counter", 0))
