"""A thread for what may block for ever, such as a wedged driver or a dead mount."""

from __future__ import annotations

import _thread
from typing import Any, Callable, Generic, TypeVar

from .threads import start_thread

Result = TypeVar("Result")

PATIENCE = 0.25


class Worker(Generic[Result]):
    def __init__(self, task: Callable[..., Result | None]) -> None:
        self._task = task
        self._asked, self._answered = _thread.allocate_lock(), _thread.allocate_lock()
        self._is_started = self._is_late = False
        self._arguments: tuple[Any, ...] = ()
        self._answer: Result | None = None

    def ask(self, *arguments: Any) -> Result | None:
        """Gives None if the task is slow, or is still busy with an earlier question."""
        if not self._is_started:
            self._is_started = self._asked.acquire() and self._answered.acquire()
            start_thread(self._serve)
        if self._is_late and not self._answered.acquire(blocking=False):
            return None
        self._arguments = arguments
        self._asked.release()
        self._is_late = not self._answered.acquire(timeout=PATIENCE)
        return None if self._is_late else self._answer

    def _serve(self) -> None:
        while self._asked.acquire():
            self._answer = self._task(*self._arguments)
            self._answered.release()
