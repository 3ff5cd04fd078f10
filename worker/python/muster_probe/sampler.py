"""Finds the lines on which each part of a step is spent, and notices evaluation and compiling."""

from __future__ import annotations

import functools
import json
import linecache
import mmap
import re
import sys
import time
from collections import Counter
from types import FrameType
from typing import Callable

from . import stacks
from .safety import guarded
from .stacks import Spot
from .step_clock import OTHER, PARTS, StepClock

EAGER_SAMPLES = 600
# Uneven, so that samples do not fall into step with a loop.
EAGER_PAUSES = (0.007, 0.011, 0.008, 0.013, 0.009, 0.012, 0.0101)
SLOWER = 12
MOST_PLACES = 200
WORKER_SAMPLES = 200

_EVALUATES = re.compile(r"(^|_)(eval|evaluate|evaluation|validate|validation|val|test)(_|$)")
_WITHOUT_GRADIENTS = re.compile(r"(with\b.*|@[\w.]*)\b(no_grad|inference_mode)\b")
_FRAMEWORKS_EVALUATE = ("evaluation_loop", "_evaluation_step")
_COMPILES = ("/torch/_dynamo/convert_frame.py", "/torch/_inductor/compile_fx.py")


@functools.lru_cache(maxsize=1024)
def _is_evaluation(file: str, line: int, function: str) -> bool:
    """By its function's name, or by a block or a decorator that turns gradients off."""
    if _EVALUATES.search(function.lower()):
        return True
    indent, is_in_head = sys.maxsize, False
    for text in reversed(linecache.getlines(file)[:line]):
        code = text.strip()
        if is_in_head and not code.startswith("@"):
            break
        own = len(text) - len(text.lstrip())
        if code and not code.startswith("#") and (own < indent or is_in_head):
            if _WITHOUT_GRADIENTS.match(code):
                return True
            indent, is_in_head = own, is_in_head or code.startswith("def ")
    return False


def _trail_of(thread: int) -> stacks.Trail:
    return stacks.trail_of(stacks.frames_of_other_threads().get(thread))


class Sampler:
    def __init__(self, clock: StepClock, is_step_long: Callable[[], bool]) -> None:
        self._clock, self._is_step_long = clock, is_step_long
        self._places: list[Counter[Spot]] = [Counter() for _ in range(PARTS + 1)]
        self._samples = 0
        self.has_steps = False
        self.compiling = 0.0

    def run(self) -> None:
        sleep, last = time.sleep, time.monotonic()
        while True:
            is_eager = self.has_steps and self._samples < EAGER_SAMPLES
            pause = EAGER_PAUSES[self._samples % len(EAGER_PAUSES)] * (1 if is_eager else SLOWER)
            sleep(pause if self.has_steps else EAGER_PAUSES[0] * SLOWER / 2)
            now = time.monotonic()
            self._look(now - last, round(pause * 1000))
            last = now

    @guarded("the profile's lines")
    def _look(self, seconds: float, weight: int) -> None:
        clock = self._clock
        part, step, trail = clock.part, clock.step, _trail_of(clock.thread)
        if any(file.endswith(_COMPILES) and "compile" in name for file, _, name in trail):
            self.compiling += seconds
            step.has_compiled = True
            return
        own = stacks.own_part(trail)
        if not self.has_steps or not own:
            return
        self._samples += 1
        if self._is_step_long() and not step.is_evaluating:
            is_frameworks = any(function in _FRAMEWORKS_EVALUATE for _, _, function in trail)
            step.is_evaluating = is_frameworks or any(_is_evaluation(*it) for it in own[-2:])
        if not clock.is_timing or (step.is_evaluating and self._is_step_long()):
            return
        is_in_module = any(file.endswith("/torch/nn/modules/module.py") for file, _, _ in trail)
        is_forward = part == OTHER and is_in_module and not clock.sees_forward
        places = self._places[PARTS if is_forward else part]
        if len(places) < MOST_PLACES or own[-1] in places:
            places[own[-1]] += weight

    def forward_share_of_other(self) -> float:
        """Where no wrapper tells when the forward pass begins."""
        forward, other = (sum(self._places[it].copy().values()) for it in (PARTS, OTHER))
        return forward / (forward + other) if forward else 0

    def share_of(self, part: int) -> float:
        weights = [sum(it.copy().values()) for it in self._places]
        return weights[part] / (sum(weights) or 1)

    def busiest(self, *parts: int) -> Spot | None:
        together = sum((Counter(dict(self._places[it])) for it in parts), Counter())
        return together.most_common(1)[0][0] if together else None


class WorkerNote:
    """Where a forked DataLoader worker spends its time, in memory that it shares with its rank."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, 2048)

    def read(self) -> tuple[int, Spot | None]:
        try:
            count, file, line, function = json.loads(self._memory[:].split(b"\0")[0])
        except ValueError:  # It is empty, or half written.
            return 0, None
        return count, (file, line, function)

    def watch(self, thread: int) -> None:
        """In the worker, on a thread of its own."""
        places: Counter[Spot] = Counter()
        known = self.read()[0]
        for count in range(WORKER_SAMPLES * 10 if known < WORKER_SAMPLES else 0):
            time.sleep(EAGER_PAUSES[count % len(EAGER_PAUSES)] * 2)
            frame: FrameType | None = stacks.frames_of_other_threads().get(thread)
            trail = stacks.trail_of(frame)
            del frame
            names = [function for _, _, function in trail]
            # What lies outside its loop is its parent's stack at the fork.
            own = stacks.own_part(trail[names.index("fetch") :]) if "fetch" in names else ()
            places.update(own[-1:])
            seen = sum(places.values())
            if own and seen > known:
                text = json.dumps([seen, *places.most_common(1)[0][0]]).encode()[:2047] + b"\0"
                self._memory[: len(text)] = text
            if seen >= WORKER_SAMPLES:
                return
