"""Splits each step into its parts: by the host's clock, or by a GPU's events, with no wait."""

from __future__ import annotations

import sys
from collections import deque
from threading import get_ident
from time import perf_counter
from typing import Any, Callable, List, Tuple

from .safety import guarded

# In the order of worker/protocol/step_times.h. A step's checkpoint is shown within `other`.
DATA, FORWARD, BACKWARD, OPTIMIZER, WAITING, OTHER, CHECKPOINT = range(7)
PARTS = 7
NOT_TIMED = -1
MOST_EVENTS_OF_A_STEP = 512
MOST_STEPS_ON_THEIR_WAY = 4
MOST_SPANS = 32

Spans = List[Tuple[int, float]]  # each part, and when it began


class Step:
    __slots__ = (
        "events",
        "has_compiled",
        "is_evaluating",
        "is_timed",
        "number",
        "seconds",
        "spans",
    )

    def __init__(self, spans: Spans | None = None) -> None:
        self.number, self.is_timed = 0, True
        self.seconds = [0.0] * PARTS
        self.events: list[tuple[int, Any]] | None = None
        self.spans = spans
        self.is_evaluating = self.has_compiled = False


class StepClock:
    def __init__(self, take: Callable[[Step], None]) -> None:
        self._take = take
        self.thread = get_ident()
        self.part = OTHER
        self.since = self.step_began = perf_counter()
        self.step = Step()
        self.is_timing = True  # or else it only notes the step's length, and any checkpoint
        self.sees_forward = False
        self.after_backward = NOT_TIMED
        self.is_wait_a_guess = False
        self.gpu: int | None = None
        self._on_their_way: deque[Step] = deque()
        self._spare_events: list[Any] = []

    def switch(self, part: int) -> None:
        now, step = perf_counter(), self.step
        step.seconds[self.part] += now - self.since
        self.part, self.since = part, now
        if step.spans is not None and len(step.spans) < MOST_SPANS:
            step.spans.append((part, now))
        if step.events is not None:
            self._record(part)

    def enter(self, part: int) -> int:
        """Gives what to leave it for. Another thread's time is not the step's."""
        outer = self.part
        if not (self.is_timing or part == CHECKPOINT):
            return NOT_TIMED
        if get_ident() != self.thread or outer == CHECKPOINT:
            return NOT_TIMED
        self.switch(part)
        return outer

    def leave(self, outer: int) -> None:
        if outer != NOT_TIMED:
            self.switch(outer)

    def begin_forward(self) -> None:
        self.sees_forward = True
        self.enter(FORWARD)

    def begin_backward(self) -> int:
        events = self.step.events
        # A host's stack does not tell what its GPU does, so that is taken to be the forward pass.
        if events and not self.sees_forward and self.part == OTHER:
            events[-1] = FORWARD, events[-1][1]
        outer = self.enter(BACKWARD)
        if outer != NOT_TIMED and self.after_backward != NOT_TIMED:
            return self.after_backward
        return OTHER if outer == FORWARD else outer

    def begin_wait_for_gradients(self) -> None:
        if self.part == BACKWARD:
            self.switch(WAITING)
            self.is_wait_a_guess = True

    def go_on_with_backward(self) -> None:
        """What had ended was only an inner pass, as under activation checkpointing."""
        self.is_wait_a_guess = False
        if self.part == WAITING:
            self.part = BACKWARD
            if events := self.step.events:
                events[-1] = BACKWARD, events[-1][1]

    def skip_step(self) -> bool:
        """Ends one that was not timed and had nothing of note, before another such."""
        step = self.step
        if step.is_evaluating or step.has_compiled or step.seconds[CHECKPOINT]:
            return False
        self.since = self.step_began = perf_counter()
        return True

    def end_step(self, number: int, times_next: bool, keeps_spans: bool) -> None:
        self.switch(OTHER)
        ended, self.step = self.step, Step([(OTHER, self.since)] if keeps_spans else None)
        ended.number, self.step_began, self.thread = number, self.since, get_ident()
        self.is_timing = self.step.is_timed = times_next
        if self.gpu is None:
            return self._take(ended)
        # One without events keeps the host's figures, which are right for a pause.
        self._on_their_way.append(ended)
        if self.collect() and times_next and len(self._on_their_way) < MOST_STEPS_ON_THEIR_WAY:
            self.step.events = []
            self._record(OTHER)
        elif len(self._on_their_way) > MOST_STEPS_ON_THEIR_WAY:
            self._on_their_way.pop()

    def _record(self, part: int) -> None:
        events = self.step.events
        event = self._new_event() if len(events or ()) < MOST_EVENTS_OF_A_STEP else None
        if event is None or events is None:
            self._spare_events += [it for _, it in events or ()]
            self.step.events = None
        else:
            events.append((part, event))

    @guarded("the GPU's times")
    def _new_event(self) -> Any:
        cuda = sys.modules["torch"].cuda
        if cuda.is_current_stream_capturing() or cuda.current_device() != self.gpu:
            return None
        event = self._spare_events.pop() if self._spare_events else cuda.Event(enable_timing=True)
        event.record()
        return event

    @guarded("the GPU's times")
    def collect(self) -> bool:
        """Passes on the steps that the GPU has finished. Gives whether it could look."""
        if sys.modules["torch"].cuda.is_current_stream_capturing():
            return False
        while self._on_their_way:
            step = self._on_their_way[0]
            events = step.events or []
            if not all(event.query() for _, event in reversed(events)):
                break
            self._on_their_way.popleft()
            if events:
                step.seconds = [0.0] * PARTS
            for (part, begin), (_, end) in zip(events, events[1:]):
                step.seconds[part] += max(begin.elapsed_time(end), 0) / 1000
            self._spare_events += [event for _, event in events]
            step.is_timed = bool(events)
            self._take(step)
        return True
