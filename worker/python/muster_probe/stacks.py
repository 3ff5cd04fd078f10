"""Stacks as plain values, which keep no frame and so none of the user's objects alive."""

from __future__ import annotations

import functools
import gc
import os
import sys
import traceback
from collections import Counter, deque
from itertools import takewhile
from operator import attrgetter, methodcaller
from threading import get_ident
from types import FrameType, TracebackType
from typing import Any, Callable, Dict, Sequence, Tuple, TypeVar, cast

from .outset import FOLDER, HAS_NO_FILE

Json = Dict[str, Any]
Spot = Tuple[str, int, str]  # file, line, function
Trail = Tuple[Spot, ...]  # outermost first
Result = TypeVar("Result")

MOST_OWN_FRAMES = 5
_PROBE = os.path.dirname(__file__) + "/"
_TIMERS = _PROBE + "timers.py"
_LAUNCHED = "/muster/_launched.py"
_STANDARD = os.path.dirname(os.__file__) + "/"
_INSTALLED = ("/site-packages/", "/dist-packages/")
_FRAMEWORKS = (
    *("/torch/", "/lightning/", "/pytorch_lightning/", "/lightning_fabric/"),
    *("/accelerate/", "/transformers/", "/deepspeed/"),
)
# A part of a path, a function or any, and what a thread that is there is doing.
_DOINGS = (
    ("/pdb.py", "", "a debugger"),
    ("/torch/utils/data/", "", "a DataLoader"),
    ("/torch/serialization.py", "save", "torch.save"),
    ("/torch/serialization.py", "load", "torch.load"),
    ("/torch/_dynamo/convert_frame.py", "_compile", "torch.compile"),
    ("/torch/autograd/", "backward", "backward"),
    ("<frozen importlib", "_find_and_load", "an import"),
)
# Threads that are known to make no collective call.
_BYSTANDERS = (
    *("/tqdm/", "/rich/", "/wandb/", "/sentry_sdk/", "/tensorboard/", "/tensorboardX/"),
    *(
        "/torch/utils/data/",
        "/multiprocessing/",
        "/torch/_inductor/",
        "/concurrent/futures/process",
    ),
)
_MODEL = ("/torch/nn/modules/module.py", "/torch/autograd/", "/torch/optim/")


def is_installed(file: str) -> bool:
    return any(mark in file for mark in _INSTALLED)


@functools.lru_cache(maxsize=4096)
def is_own(file: str) -> bool:
    if file in ("<string>", "<stdin>"):
        return HAS_NO_FILE
    is_entry_point = ("/bin/" in file and not file.endswith(".py")) or file.endswith(_LAUNCHED)
    is_library = is_installed(file) or file.startswith(("<", _PROBE, _STANDARD))
    return not (is_library or is_entry_point or "/torchinductor_" in file)


def is_probe(file: str) -> bool:
    return file.startswith(_PROBE)


def is_standard(file: str) -> bool:
    return file.startswith(_STANDARD) and not is_installed(file)


@functools.lru_cache(maxsize=4096)
def is_pytorch(file: str) -> bool:
    return file.startswith(os.path.dirname(sys.modules["torch"].__file__ or "") + "/")


def is_framework(file: str) -> bool:
    return not is_own(file) and any(mark in file for mark in _FRAMEWORKS)


def _is_own_package(file: str) -> bool:
    return is_installed(file) and not is_framework(file)


def trail_of(frame: FrameType | None) -> Trail:
    spots = []
    while frame is not None:
        code = frame.f_code
        if not code.co_filename.startswith(_PROBE):
            spots.append((code.co_filename, frame.f_lineno or 0, code.co_name))
        frame = frame.f_back
    return tuple(reversed(spots))


def trail_of_traceback(first: TracebackType | None) -> Trail:
    codes = ((frame.f_code, line or 0) for frame, line in traceback.walk_tb(first))
    spots = ((code.co_filename, line, code.co_name) for code, line in codes)
    return tuple(spot for spot in spots if not spot[0].startswith(_PROBE))


def own_part(trail: Trail) -> Trail:
    """The user's frames. If they have installed their program, those that are no framework's."""
    own = tuple(spot for spot in trail if is_own(spot[0]))
    return own or tuple(spot for spot in trail if _is_own_package(spot[0]))


def own_place(innermost: FrameType | None) -> Spot | None:
    """The innermost frame of the user's own code."""
    frame = innermost
    while frame is not None:
        if is_own(frame.f_code.co_filename):
            return frame.f_code.co_filename, frame.f_lineno or 0, frame.f_code.co_name
        frame = frame.f_back
    own = own_part(trail_of(innermost))
    return own[-1] if own else None


def has_own_code(frame: FrameType | None) -> bool:
    while frame is not None and not is_own(frame.f_code.co_filename):
        frame = frame.f_back
    return frame is not None


def caller() -> Spot | None:
    return own_place(sys._getframe(2))


def frame_json(spot: Spot | None, own: bool = True) -> Json | None:
    if spot is None:
        return None
    file = spot[0] if spot[0].startswith("<") else os.path.normpath(os.path.join(FOLDER, spot[0]))
    return {"file": file, "line": spot[1], "function": spot[2], "own": own}


def _doing(trail: Trail) -> str:
    for file, _, function in reversed(trail):
        for part, wanted, doing in _DOINGS:
            if part in file and wanted in ("", function):
                return doing
    return ""


def stack_json(trail: Trail) -> Json:
    """The user's innermost frames, and then the one in which the thread is."""
    own = own_part(trail)
    frames = [frame_json(spot) for spot in own[-MOST_OWN_FRAMES:]]
    if trail and trail[-1] not in own:
        frames.append(frame_json(trail[-1], own=False))
    return {"frames": frames, "doing": _doing(trail)}


def is_in_model(trail: Trail) -> bool:
    return any(part in spot[0] for spot in trail for part in _MODEL)


def is_in_backward(trail: Trail) -> bool:
    return bool(trail) and "/torch/autograd/" in trail[-1][0] and "backward" in trail[-1][2]


def is_in_destroy(trail: Trail) -> bool:
    return bool(trail) and trail[-1][2] == "destroy_process_group"


def is_in_distributed_code(trail: Trail) -> bool:
    parts = ("/torch/distributed/", "/torch/nn/parallel/", "/torch/futures/", "/torch/_ops.py")
    return bool(trail) and any(part in trail[-1][0] for part in parts)


def is_waiting_for_thread(trail: Trail) -> bool:
    return is_in_backward(trail) or (bool(trail) and trail[-1][0] == _STANDARD + "threading.py")


def is_in_hook(frame: FrameType | None) -> bool:
    while frame is not None:
        file = frame.f_code.co_filename
        if file.startswith(_PROBE) and file != _TIMERS:  # Those stay around the script's own code.
            return True
        frame = frame.f_back
    return False


def is_bystander(trail: Trail) -> bool:
    is_idle_in_pool = bool(trail) and trail[-1][0].endswith("/concurrent/futures/thread.py")
    is_known = any(part in spot[0] for spot in trail for part in _BYSTANDERS)
    return is_idle_in_pool or (is_known and not any(is_own(spot[0]) for spot in trail))


def settled(samples: Sequence[Trail]) -> Trail:
    """Where a thread has been of late: its usual place, or the call within which it moves."""
    places = [own_part(trail) for trail in samples]
    usual, count = Counter(reversed(places)).most_common(1)[0]
    shared = [spots[0] for spots in takewhile(lambda it: len(set(it)) == 1, zip(*places))]
    if 2 * count < len(samples) and shared:
        return samples[-1][: samples[-1].index(shared[-1]) + 1]
    return next(trail for trail in reversed(samples) if own_part(trail) == usual)


def of_all_threads(ask: Callable[[], Result]) -> Result:
    """Before 3.12, a collection inside sys._current_frames() can deadlock."""
    if sys.version_info >= (3, 12) or not gc.isenabled():
        return ask()
    # In one stretch of C, so that no other thread can run, or fork, while the collector is off.
    steps = (gc.isenabled, gc.disable, ask, gc.enable)
    was_enabled, _, answer, _ = list(map(methodcaller("__call__"), steps))
    if not was_enabled:
        gc.disable()
    return cast(Result, answer)


def frames_of_other_threads() -> dict[int, FrameType]:
    """In 3.11, a first look at `f_back` makes an object. If that starts a collection, its thread
    may run on, and memory is corrupted. So all are made here, in C, with the collector off."""
    frames: dict[int, FrameType] = {}
    chain: list[FrameType] = []
    call = methodcaller("__call__")
    steps: tuple[Callable[[], object], ...] = (
        functools.partial(list, map(frames.update, map(call, [sys._current_frames]))),
        functools.partial(frames.pop, get_ident()),  # It would make a cycle that holds all.
        functools.partial(chain.extend, frames.values()),
        functools.partial(chain.extend, filter(None, map(attrgetter("f_back"), chain))),
    )
    needed = steps if sys.version_info[:2] == (3, 11) else steps[:2]
    of_all_threads(functools.partial(deque, map(call, needed), 0))
    return frames
