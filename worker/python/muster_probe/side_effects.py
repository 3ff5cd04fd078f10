"""What an import must not have done in a process that then waits beside a running attempt."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from typing import Iterator

from .disk_state import module_files
from .program import Doubt, is_library, shown


def _has_cuda_context() -> bool:
    cuda = sys.modules.get("torch.cuda")
    if cuda and cuda.is_initialized():
        return True
    with open("/proc/self/maps", "rb") as maps:
        if b"/libcuda.so" not in maps.read():
            return False
    import ctypes

    context = ctypes.c_void_p()
    with contextlib.suppress(OSError):
        ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context))
    return bool(context.value)


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


@contextlib.contextmanager
def refuse_side_effects() -> Iterator[None]:
    before, working_dir = set(sys.modules), os.getcwd()
    own_folders = tuple(os.path.abspath(it) + "/" for it in sys.path if not is_library(it))
    yield
    if _has_cuda_context():
        raise Doubt("an import initialises CUDA")
    if threading.active_count() > 1:
        raise Doubt(f"an import starts the thread {threading.enumerate()[-1].name}")
    if _has_children():
        raise Doubt("an import starts a process")
    if os.getcwd() != working_dir:
        raise Doubt("an import changes the working directory")
    for name, file in module_files().items():
        is_in_own_folder = any(file.startswith(it + name.partition(".")[0]) for it in own_folders)
        if name not in before and is_in_own_folder and not is_library(file):
            raise Doubt(f"an installed package imports {shown(file)}")
