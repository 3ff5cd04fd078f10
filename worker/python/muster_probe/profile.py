"""Where a rank's time goes. worker/protocol/step_times.h declares what it gives."""

from __future__ import annotations

import time
from collections import deque
from operator import add
from typing import Any

from .safety import guarded
from .sampler import Sampler, WorkerNote
from .slowdown import Slowdown
from .stacks import Json, Spot, caller, frame_json
from .step_clock import CHECKPOINT, DATA, FORWARD, OPTIMIZER, OTHER, PARTS, Step, StepClock
from .system_use import SystemUse
from .threads import start_thread

TRACED_STEPS = 8
LONGEST_GAP = 1024  # steps between traces
SYSTEM_EVERY = 1.0
LEAST_PAUSE = 0.05
# Of steps this short, only one run of TRACED_STEPS in every so many is timed, after the first few.
SHORT_STEP, RUNS_APART, STEPS_ALL_TIMED = 0.005, 13, 256


def _is_traced(number: int) -> bool:
    """The same steps on every rank: those after 0, 8, 16, 32 and so on."""
    start = number - number % TRACED_STEPS
    return start & (start - 1) == 0 or start % LONGEST_GAP == 0


def _is_due(number: int) -> bool:
    """Whether the step after this one is timed, even if steps are short."""
    is_in_run = number // TRACED_STEPS % RUNS_APART == 0
    return is_in_run or number < STEPS_ALL_TIMED or _is_traced(number)


class Profile:
    def __init__(self) -> None:
        self.clock = StepClock(self._take)
        self.system = SystemUse()
        self.call_sites: dict[int, Spot | None] = {}
        self.worker_note: WorkerNote | None = None
        self._sampler = Sampler(self.clock, self._is_step_long)
        self._is_sampling = self._are_steps_short = False
        self._slowdown = Slowdown()
        self._steps = 0
        self._totals = [0.0] * PARTS
        self._recent: deque[float] = deque(maxlen=15)
        self._evaluating = self._checkpointing = 0.0
        self._first_step_at = self._next_system_sample = 0.0
        self._trace: list[str] = []
        self._tracing: list[str] = []
        self._loader_workers: int | None = None

    def start_sampling(self) -> None:
        if not self._is_sampling:
            self._is_sampling = True
            start_thread(self._sampler.run)

    @guarded("the profile")
    def on_loader(self, loader: Any) -> None:
        if self._loader_workers is None or not self._sampler.has_steps:
            self._loader_workers = int(loader.num_workers)
        if loader.num_workers and self.worker_note is None:
            self.worker_note = WorkerNote()

    def note_call_site(self, part: int) -> None:
        if part not in self.call_sites:
            self.call_sites[part] = caller()

    def on_step(self, number: int, optimizer: Any) -> None:
        clock = self.clock
        if not clock.is_timing and number % TRACED_STEPS and clock.skip_step():
            return
        if number == 1:
            self.start_sampling()
            self.note_call_site(OPTIMIZER)
            first = next((it for group in optimizer.param_groups for it in group["params"]), None)
            clock.gpu = first.device.index if first is not None and first.is_cuda else None
            self._first_step_at, self._sampler.has_steps = time.perf_counter(), True
        if clock.since >= self._next_system_sample:
            self._next_system_sample = clock.since + SYSTEM_EVERY
            self._sample_system()
        if number % TRACED_STEPS == 0:
            self._are_steps_short = self._usual_length() < SHORT_STEP
        clock.end_step(number, _is_due(number) or not self._are_steps_short, _is_traced(number))

    def next_timed(self, number: int) -> int:
        """The step at whose end the timers may start again."""
        number += TRACED_STEPS - number % TRACED_STEPS
        while not _is_due(number):
            number += TRACED_STEPS
        return number

    @guarded("the use of CPUs and memory")
    def _sample_system(self) -> None:
        self.system.sample(self.clock.gpu)

    def _usual_length(self) -> float:
        recent = sorted(self._recent.copy())
        return recent[len(recent) // 2] if recent else 0

    def _is_long(self, seconds: float) -> bool:
        return bool(self._recent) and seconds > 2 * self._usual_length() + LEAST_PAUSE

    def _is_step_long(self) -> bool:
        return self._is_long(time.perf_counter() - self.clock.step_began)

    def _take(self, step: Step) -> None:
        seconds = step.seconds
        self._checkpointing += seconds[CHECKPOINT]
        if step.spans:
            self._add_to_trace(step)
        if step.number == 1 or step.has_compiled:
            return
        length = sum(seconds) - seconds[CHECKPOINT]
        if step.is_evaluating and self._is_long(length):
            self._evaluating += length - self._usual_length()
            return
        if not step.is_timed:
            return
        self._recent.append(length)
        self._slowdown.add(step.number, self._totals)
        self._totals = list(map(add, self._totals, seconds))
        self._steps += 1

    def _add_to_trace(self, step: Step) -> None:
        spans = step.spans or []
        began = time.time() - (time.perf_counter() - spans[0][1])
        parts = " ".join(f"{part}:{round((at - spans[0][1]) * 1e6)}" for part, at in spans)
        if step.number % TRACED_STEPS == 1:
            self._tracing = []
        self._tracing.append(f"{step.number} {round(began * 1e6)} {parts}")
        if step.number % TRACED_STEPS == 0:
            self._trace, self._tracing = self._tracing, []

    @guarded("the profile")
    def finish(self) -> None:
        """An evaluation and a checkpoint may follow the last step."""
        if not self._sampler.has_steps:
            return
        step = self.clock.step
        if self.clock.gpu is not None:
            step.events = None
        self.clock.switch(OTHER)
        step.has_compiled, step.spans = not step.is_evaluating, None
        if self._is_long(sum(step.seconds) - step.seconds[CHECKPOINT]) or step.has_compiled:
            self._take(step)
        else:
            self._checkpointing += step.seconds[CHECKPOINT]

    def _places(self) -> list[Spot | None]:
        sampler, on_gpu = self._sampler, self.clock.gpu is not None
        places = [sampler.busiest(part) for part in range(PARTS)]
        places[FORWARD] = sampler.busiest(FORWARD, PARTS)
        if self.worker_note:
            places[DATA] = self.worker_note.read()[1] or places[DATA]
        for part, site in list(self.call_sites.items()) if on_gpu else ():
            # Unless the host is slow there too, it is a kernel, and the host's line is chance.
            if sampler.share_of(part) < 0.2:
                places[part] = site
        return places

    @guarded("the profile")
    def json(self) -> Json | None:
        if not self._sampler.has_steps:
            return None
        seconds = list(self._totals)
        if self.clock.gpu is None:
            forward = seconds[OTHER] * self._sampler.forward_share_of_other()
            seconds[FORWARD], seconds[OTHER] = seconds[FORWARD] + forward, seconds[OTHER] - forward
        places = self._places()
        return {
            "steps": self._steps,
            "parts": [
                {
                    "seconds": round(it, 6),
                    "place": frame_json(place) if it * 8 > sum(seconds) else None,
                }
                for it, place in zip(seconds, places)
            ],
            "onGpu": self.clock.gpu is not None,
            "trainedFor": time.perf_counter() - self._first_step_at,
            "evaluating": self._evaluating,
            "compiling": self._sampler.compiling,
            "checkpointing": self._checkpointing,
            "loaderWorkers": self._loader_workers,
            "slowdown": self._slowdown.find(),
            "trace": ",".join(self._trace or self._tracing),
            **self.system.json(),
        }
