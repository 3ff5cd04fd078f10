"""How a rank's script ends: by an exception, even one that a `finally` still holds, or by exit."""

from __future__ import annotations

import os
import sys
import threading
import traceback
from types import FrameType
from typing import Tuple

from .stacks import Json, Trail, frame_json, own_part, stack_json, trail_of, trail_of_traceback

LONGEST_TEXT = 4000
MOST_CALLS_IN_CLEANUP = 8
_DEVICE_WORDS = ("device", "CUDA", "GPU")
Key = Tuple[int, type, int]


def _is_error(error: BaseException) -> bool:
    if isinstance(error, SystemExit):
        return error.code not in (0, None)
    return not isinstance(error, (GeneratorExit, StopIteration))


def _key_of(error: BaseException) -> Key:
    """Holding the exception itself would hold its frames, and their tensors."""
    trail = trail_of_traceback(error.__traceback__)
    return id(error), type(error), trail[-1][1] if trail else 0


def _start_of(text: str, length: int) -> str:
    """Cut between words, since the agent knows a secret only when it is whole."""
    if len(text) <= length:
        return text
    start = text[: length + 1]
    kept = start if start[-1].isspace() else start[: -len(start.split()[-1])]
    return kept.rstrip() or start


def _text_of(error: BaseException) -> str:
    lines = traceback.format_exception_only(type(error), error)
    text = (lines[-1] if isinstance(error, SyntaxError) else "".join(lines)).strip()
    if len(text) > LONGEST_TEXT:
        half = LONGEST_TEXT // 2
        text = f"{_start_of(text, half)}\n{_start_of(text[::-1], half)[::-1]}"
    return text.encode(errors="replace").decode()


def _device_asked_in(error: BaseException) -> str:
    """Only once the script is over: reading a frame's locals makes it keep them."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        for name in ("device", "device_id"):
            value = frame.f_locals.get(name)
            if type(value).__name__ in ("int", "str", "device"):
                return f"cuda:{value}" if isinstance(value, int) else str(value)[:40]
    return ""


def _is_shutting_down() -> bool:
    is_stopped = getattr(threading.main_thread(), "_is_stopped", False)  # for Python 3.8
    return bool(getattr(threading, "_SHUTTING_DOWN", False) or is_stopped)


def _is_childs_exit(frame: FrameType, inner: FrameType) -> bool:
    """A child of multiprocessing cleans up before its outermost frame has ended."""
    code = frame.f_code
    is_child = code.co_name == "_bootstrap" and code.co_filename.endswith("/process.py")
    return is_child and inner.f_code.co_name in ("_exit_function", "_shutdown", "_run_exitfuncs")


def _since_fork(trail: Trail) -> Trail:
    """A forked child of multiprocessing still has its parent's frames under its own."""
    forks = [at for at, spot in enumerate(trail) if spot[0].endswith("/popen_fork.py")]
    return trail[forks[-1] :] if forks else trail


class Endings:
    def __init__(self) -> None:
        self._first_seen: dict[Key, tuple[int, int]] = {}
        self._handled: set[Key] = set()
        self._main_frame: FrameType | None = None
        self._exit_step = 0
        self.raised: Json | None = None
        self.exit: Json | None = None

    def _describe(self, last: BaseException, is_fatal: bool) -> Json:
        chain = [last]
        while len(chain) < 16:
            link = chain[-1]
            earlier = link.__cause__ if link.__suppress_context__ else link.__context__
            if earlier is None or _key_of(earlier) in self._handled:
                break
            chain.append(earlier)
        # What a library raised and caught by itself has no frame of the user's.
        ours = [it for it in chain if own_part(trail_of_traceback(it.__traceback__))]
        first = next((it for it in reversed(ours) if _is_error(it)), last)
        text = _text_of(first)
        is_of_device = any(word in text for word in _DEVICE_WORDS)
        return {
            "text": text,
            "then": "" if first is last else _start_of(_text_of(last), 500),
            "stack": stack_json(trail_of_traceback(first.__traceback__)),
            "fatal": is_fatal,
            "device": _device_asked_in(first) if is_fatal and is_of_device else "",
            "visible": os.environ.get("CUDA_VISIBLE_DEVICES", "unset") or "empty",
        }

    def see_in_flight(self, error: BaseException | None, steps: int, calls: int) -> None:
        if self.raised and self.raised["fatal"]:
            return
        self.raised = None
        if error is None:
            self._first_seen.clear()
            self._handled.clear()
            return
        key = _key_of(error)
        steps_then, calls_then = self._first_seen.setdefault(key, (steps, calls))
        # Work that goes on inside an `except` is no cleanup.
        if steps > steps_then or calls > calls_then + MOST_CALLS_IN_CLEANUP:
            self._handled.add(key)
        is_ours = _is_error(error) and own_part(trail_of_traceback(error.__traceback__))
        if is_ours and key not in self._handled:
            self.raised = self._describe(error, is_fatal=False)

    def see_handled(self, error: BaseException | None) -> None:
        if error is not None:
            self._handled.add(_key_of(error))

    def see_uncaught(self) -> None:
        """Python keeps it in sys before it calls the excepthook, which scripts replace."""
        error = getattr(sys, "last_value", None)
        if error is None or error.__traceback__ is None or (self.raised and self.raised["fatal"]):
            return
        if error.__traceback__.tb_frame.f_globals.get("__name__") in ("__main__", "runpy"):
            self.raised = self._describe(error, is_fatal=True)

    def see_fatal(self, error: BaseException) -> None:
        self.raised = self._describe(error, is_fatal=True)

    def see_exit(self, code: object, steps: int) -> None:
        number = code if isinstance(code, int) else int(code is not None)
        own = own_part(_since_fork(trail_of(sys._getframe())))
        # multiprocessing exits once more, on behalf of a script that already has.
        if own or not self.exit:
            place = frame_json(own[-1] if own else None)
            self.exit, self._exit_step = {"code": number & 255, "place": place}, steps
        error = sys.exc_info()[1]
        if (
            number
            and isinstance(error, Exception)
            and own_part(trail_of_traceback(error.__traceback__))
        ):
            self.exit["handling"] = self.raised = self._describe(error, is_fatal=False)

    def forget_caught_exit(self, steps: int) -> None:
        if steps > self._exit_step:
            self.exit = None

    def find_main_frame(self, frame: FrameType | None) -> None:
        """It remembers its last line, which is all that is left of a `raise SystemExit`."""
        if self._main_frame is not None:
            return
        while frame is not None and frame.f_back is not None:
            frame = frame.f_back
        if frame is not None and frame.f_globals.get("__name__") in ("__main__", "runpy"):
            self._main_frame = frame

    def has_left_main(self, frame: FrameType | None) -> bool:
        """A stack also lacks the script's frame in a greenlet, or a generator that has yielded."""
        inner = None
        while frame is not None and frame.f_back is not None:
            if inner is not None and _is_childs_exit(frame, inner):
                return True
            inner, frame = frame, frame.f_back
        if self._main_frame is None or frame is self._main_frame:
            return False
        uncaught = getattr(sys, "last_traceback", None)
        return _is_shutting_down() or getattr(uncaught, "tb_frame", None) is self._main_frame

    def finish(self) -> None:
        self.see_uncaught()
        frame, self._main_frame = self._main_frame, None
        if self.exit and not (self.raised and self.raised["fatal"]):
            self.raised = self.exit.pop("handling", None)
            if self.raised:
                self.raised["fatal"] = True
        elif not self.exit:
            own = own_part(trail_of(frame))
            self.exit = {"place": frame_json(own[-1] if own else None)}
