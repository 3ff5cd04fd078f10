"""One process's probe: what the hooks have seen, and a thread that looks at the rest."""

from __future__ import annotations

import json
import mmap
import sys
import threading
import time
from types import FrameType
from typing import Callable

from . import stacks
from .blockers import Blockers
from .calls import Calls
from .endings import Endings
from .focus import Focus, focus_on
from .gloo_threads import let_them_settle
from .gpu import Gpu
from .groups import LONGEST_TIMEOUT, Groups
from .identity import versions
from .link import SLOT_BYTES, SLOTS, Link
from .motion import Motion
from .other_threads import other_threads
from .safety import guarded, limits
from .sampler import WorkerNote
from .stacks import Json, Trail
from .survey import Survey
from .threads import own_threads, start_thread
from .training import Training
from .way_out import UNKNOWN, Standstill, read_standstill
from .worker import Worker

# Uneven, so that samples do not fall into step with a loop.
TICKS = (0.21, 0.27, 0.23, 0.29, 0.19, 0.31, 0.25)
TICKS_UNTIL_STILL = 2
TICKS_BETWEEN_REPORTS = 4


class Probe:
    def __init__(self, identity: Json) -> None:
        self.identity = identity
        self._link: Link | None = None
        self.instead_of_waking: Callable[[], object] | None = None
        self._inherited: list[object] = []
        self.parents_worker_note: WorkerNote | None = None
        self._begin(threading.main_thread().ident or 0)

    def _begin(self, main_thread: int) -> None:
        self.main_thread = main_thread
        self.groups, self.gpu = Groups(), Gpu()
        self.calls = Calls(self.groups, self.gpu, main_thread)
        self.training = Training(self.groups, self.calls)
        self.training.clock.thread = main_thread
        self.endings, self.blockers = Endings(), Blockers()
        self.join: Json | None = None
        self.joins: dict[int, int] = {}  # how many worlds of each size it has been in
        self.is_awake = False
        # A script may run each trial in a child, and go on after one that fails.
        self.is_dispensable = not self.identity["primary"]
        self._motion = Motion(self.groups, self.calls, self.gpu, self.training)
        self._lock = threading.RLock()
        self._stage = "Running"
        self._ticks = self._beats = 0
        self._thread_name = ""
        self._told_unobserved = ""
        self._reader: Worker[Json] = Worker(read_standstill)
        self._last_calls: list[Json] | None = None

    @guarded("forked processes")
    def forget_parent(self) -> None:
        link, self._link = self._link, None
        self.identity = {**self.identity, "primary": False, "elastic": False}
        # Their destructors may call CUDA, or wait for a thread that the child does not have.
        self._inherited += [self.calls, self.training]
        self.parents_worker_note = self.training.profile.worker_note
        self.groups.unhook()
        own_threads.clear()
        self._begin(threading.get_ident())
        if link:
            link.abandon()

    @guarded("this process")
    def wake(self) -> None:
        if self.instead_of_waking:
            self.instead_of_waking()
        if not self.is_awake:
            self.is_awake = True
            self.adopt(Link())
            self.report()

    def adopt(self, link: Link, watches: bool = True) -> None:
        self.is_awake, self._link = True, link
        if link.is_ours():
            self.calls.ring = mmap.mmap(link.file, SLOTS * SLOT_BYTES)
        if watches:
            start_thread(self._watch)

    def see_exception(self) -> None:
        """Whichever the calling thread is handling."""
        error = sys.exc_info()[1]
        if error is not None or self.endings.raised:
            self.endings.see_in_flight(error, self.training.steps, self.calls.serial)

    def begin_world(self, rank: int, size: int) -> None:
        self._last_calls = None
        self.joins[size] = self.joins.get(size, 0) + 1
        self.groups.begin_world(f"{size}.{self.joins[size]}", rank, size)

    def keep_calls(self) -> None:
        """Before the groups are destroyed, and their history with them."""
        self.groups.count()
        self.groups.check_hooks()
        self._last_calls = self._channels(self._survey(Focus()), self.endings.raised is not None)

    def end_kept_calls(self) -> None:
        for channel in self._last_calls or ():
            channel["calls"] = [{**it, "state": "Done", "queued": False} for it in channel["calls"]]

    @guarded("reports")
    def report(self) -> None:
        """At once, from a hook, for what must be known even if the process then dies."""
        if self._link and self._lock.acquire(timeout=1):
            try:
                self._motion.moved()
                self._send(stacks.trail_of(sys._getframe()))
            finally:
                self._lock.release()

    def finish(self) -> None:
        self._send_last()
        self.groups.unhook()
        self.settle_gloo()

    @guarded("the end of a group")
    def settle_gloo(self) -> None:
        if any(channel.backend == "gloo" for channel in self.groups.numbered()):
            let_them_settle()

    @guarded("the end")
    def _send_last(self) -> None:
        """The thread must be out of PyTorch by the time that Python stops it, or it aborts."""
        if not self._link or self._stage == "Finished" or not self._lock.acquire(timeout=2):
            return
        try:
            self._stage = "Finished"
            self._motion.moves += 1
            self.endings.finish()
            self.training.profile.finish()
            if self._last_calls is None:
                self.keep_calls()
            self._send(())
        finally:
            self._lock.release()

    def _watch(self) -> None:
        sleep = time.sleep  # as it is before the script can patch it
        while self._stage != "Finished":
            pause = TICKS[self._ticks % len(TICKS)]
            # Until it has enough of them, the pace is sampled twice as often.
            is_eager = (
                self.training.steps > 0
                and self._motion.still_ticks < 8
                and self._motion.pace.wants_more()
            )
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
        if not self.identity["primary"] and self._stage == "Running":
            # Ray runs the user's function in a thread.
            users = [key for key, it in frames.items() if stacks.has_own_code(it)]
            if len(users) == 1:
                return users[0]
        return self.main_thread

    def _focus(self) -> Focus:
        frames = stacks.frames_of_other_threads()
        for own in tuple(own_threads):
            frames.pop(own, None)
        main = frames.get(self.main_thread)
        self.endings.find_main_frame(main)
        if self.endings.has_left_main(main):
            self._stage = "Exiting"
            self.endings.see_uncaught()
        thread, is_still = self._choose_thread(frames), self._motion.still_ticks > 0
        blocker = self.blockers.find(thread, frames.get(thread)) if is_still else None
        return focus_on(thread, frames, is_still)._replace(blocker=blocker)

    @guarded("stacks")
    def _sample(self) -> None:
        self.gpu.look()
        self._motion.sample_pace(self._focus())

    @guarded("stacks")
    def _look(self) -> None:
        self._ticks += 1
        was_still = self._motion.still_ticks >= TICKS_UNTIL_STILL
        self.groups.check_hooks()
        self._check_sight()
        self.gpu.look()
        self._motion.feel_pulse(self._stage)
        if self._ticks % TICKS_BETWEEN_REPORTS == 0:
            self.training.profile.system.look_at_gpu()
        focus = self._focus()
        is_waiting = self._motion.sample_pace(focus)
        self._motion.trails.append(focus.trail)
        self.endings.forget_caught_exit(self.training.steps)
        if self._motion.still_ticks > 0:
            self.calls.handed.clear()
        if self._motion.still_ticks >= TICKS_UNTIL_STILL:
            if self._motion.still_ticks % 2 == 0:
                self._see_exception_of(focus.thread)
                place = focus.trail if is_waiting else stacks.settled(self._motion.trails)
                has_stayed = stacks.own_part(place) == stacks.own_part(focus.trail)
                findings = {**self._findings(focus), "others": other_threads(focus.thread)}
                self._send(place, findings, focus.blocker if has_stayed else None)
        elif (
            was_still
            or self._ticks % TICKS_BETWEEN_REPORTS == 1
            or self._told_unobserved != self.groups.unobserved
        ):
            self._see_exception_of(focus.thread)
            self._send(focus.trail)

    @guarded("exceptions in flight")
    def _see_exception_of(self, thread: int) -> None:
        if hasattr(sys, "_current_exceptions") and self._stage == "Running":
            found: object = stacks.of_all_threads(sys._current_exceptions).get(thread)
            error = found[1] if isinstance(found, tuple) else found  # a tuple before 3.12
            known = error if isinstance(error, BaseException) else None
            self.endings.see_in_flight(known, self.training.steps, self.calls.serial)

    def _survey(self, focus: Focus) -> Survey:
        return Survey(self.groups, self.calls, self.gpu, focus, self.training.wrapped_channels())

    @guarded("collectives")
    def _channels(self, survey: Survey, with_history: bool) -> list[Json]:
        return survey.channels(with_history)

    def _findings(self, focus: Focus) -> Json:
        """What can be said only of a rank that stands still."""
        survey = self._survey(focus)
        channels = self._channels(survey, False)
        join, read = self.join or {}, None
        rank = Standstill(
            focus,
            survey,
            is_joining_or_leaving=join.get("state") == "Joining" or join.get("leaving", False),
            has_stayed=self._motion.has_stayed_at(focus.trail),
            is_ahead_of_gpu=self.gpu.step < self.training.steps,
            is_dispensable=self.is_dispensable,
        )
        is_gpu_busy = (
            self._motion.gpu_busy_ticks >= TICKS_UNTIL_STILL and not self.groups.unobserved
        )
        if rank.is_joining_or_leaving or survey.own or survey.unfinished or is_gpu_busy:
            read = self._reader.ask(rank, is_gpu_busy)
        # A survey takes several looks, which agree only if nothing has moved between them.
        if channels is None or self._motion.has_moved_since_pulse():
            return {}
        return {"channels": channels, "lone": focus.is_lone, **(read or {})}

    def _check_sight(self) -> None:
        """After an error in a hook, no count can be trusted."""
        error = limits.get("collectives") or limits.get("init_process_group")
        if error:
            why = f"the probe met an error in PyTorch: {error}"
            self.groups.lose_sight(why, *self.groups.channels.copy().values())

    def _send(
        self, trail: Trail, findings: Json | None = None, blocker: Json | None = None
    ) -> None:
        if self._link is None:
            return
        self._beats += 1
        groups, training, exit = self.groups, self.training, self.endings.exit
        self._check_sight()
        self._told_unobserved = groups.unobserved
        has_left = self._stage == "Finished" or (self.join and self.join["state"] == "Left")
        channels = (has_left and self._last_calls) or [
            channel.json() for channel in list(groups.channels.values())
        ]
        snapshot = {
            **self.identity,
            **versions(),
            "beat": self._beats,
            "pulse": self._motion.moves,
            "stage": self._stage,
            "mainThread": f"0x{self.main_thread:016x}",
            "stack": {
                **stacks.stack_json(trail),
                "thread": self._thread_name,
                "blocker": blocker,
            },
            "steps": training.steps,
            "saves": training.saves,
            "stepsAlone": training.steps_alone,
            "stepPlace": stacks.frame_json(training.step_place),
            "join": self.join,
            "timeout": f"{int(min(groups.timeout + groups.extension, LONGEST_TIMEOUT))}s",
            "channels": channels,
            "newGroups": list(groups.made),
            "complete": groups.is_complete,
            "unobserved": self._told_unobserved,
            "wayOut": UNKNOWN,
            "otherTransport": "horovod.torch" in sys.modules or _uses_rpc(),
            "model": training.model,
            "checkups": list(training.checkups),
            "times": training.profile.json(),
            "resume": training.resuming.json() if training.steps else None,
            "signs": training.signs.json(),
            "pace": self._motion.pace.json(),
            "raised": self.endings.raised,
            "exit": exit and {"code": exit.get("code"), "place": exit["place"]},
            "limits": [f"{subject}: {why}" for subject, why in list(limits.items())],
            **(findings or {}),
        }
        self._link.send(json.dumps(snapshot, separators=(",", ":")))


def _uses_rpc() -> bool:
    return bool(getattr(sys.modules.get("torch.distributed.rpc"), "_init_counter", 0))
