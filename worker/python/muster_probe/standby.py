"""Holds a rank's process, with its imports done, until its agent restarts the job.

The process was started with the rank's own command, and is held before Python looks at the script.
So it is Python that then runs the script, just as in a cold start. worker/agent/standbys.cpp is the
other side: it gets "ready" or a reason for a cold start, both at first and when it says "check".
"""

from __future__ import annotations

import contextlib
import importlib
import os
import site
import socket
import sys
from types import FrameType
from typing import Iterator, NoReturn

from .disk_state import DiskState
from .early_imports import import_early
from .identity import identify
from .probe import Probe
from .program import Doubt, Program
from .renumbering import noting_reads, renumber
from .side_effects import refuse_side_effects


@contextlib.contextmanager
def _own_setting(name: str, value: bytes) -> Iterator[None]:
    """One of /proc/self's, where the system lets us change it."""

    def write(text: bytes) -> None:
        with contextlib.suppress(OSError), open(f"/proc/self/{name}", "wb") as file:
            file.write(text)

    before = b""
    with contextlib.suppress(OSError), open(f"/proc/self/{name}", "rb") as file:
        before = file.read().rstrip(b"\n")
    write(value)
    yield
    write(before)


class _Agent:
    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.set_inheritable(False)

    def ask(self, order: str) -> list[str]:
        """Returns the words that follow the order."""
        self._socket.settimeout(None)
        self._socket.send(b"ready")
        given, *words = self._socket.recv(1024).decode().split(" ")
        if given != order:
            os._exit(1)
        return words

    def give_up(self, why: str) -> NoReturn:
        with contextlib.suppress(OSError):
            self._socket.send(why.encode(errors="replace")[:1000])
        os._exit(1)

    def close(self) -> None:
        self._socket.close()


def _prepare() -> DiskState:
    if site.ENABLE_USER_SITE:  # It would otherwise come after the imports.
        with contextlib.suppress(ImportError):
            importlib.import_module("usercustomize")
    program = Program.of_this_process()
    first_argument = sys.argv[0]
    with program.on_path():
        disk = DiskState()
        with refuse_side_effects():
            import_early(program, disk.add)
        disk.add_modules()
    sys.argv[0] = first_argument
    return disk


def _show_main_frame(probe: Probe) -> None:
    """The probe finds it at the script's first import, and that now has nothing to load."""

    def on_call(frame: FrameType, _event: str, _argument: object) -> None:
        if frame.f_globals.get("__name__") == "__main__":
            sys.setprofile(None)
            probe.endings.find_main_frame(frame)

    if sys.getprofile() is None:
        sys.setprofile(on_call)


def stand_by(probe: Probe, ticket: str) -> None:
    """Returns only once the process is a rank. `ticket` is the agent's pid and a descriptor."""
    parent, descriptor = map(int, ticket.split())
    agent = _Agent(descriptor)
    if parent != os.getppid():
        agent.give_up("the command starts another Python first")
    # It would join the world of the attempt that is running.
    probe.instead_of_waking = lambda: agent.give_up("an import starts to train or joins a group")
    try:
        # Short of memory, the kernel is to kill this and not a rank.
        with _own_setting("oom_score_adj", b"1000"):
            names_read: set[str] = set()
            with noting_reads(names_read):
                disk = _prepare()
            with _own_setting("comm", b"muster-standby"):
                renumber(agent.ask("check"), names_read)
                disk.check()
                agent.ask("go")
    except Doubt as doubt:
        agent.give_up(str(doubt))
    except BaseException as error:
        agent.give_up(f"its standby failed with {type(error).__name__}: {error}")
    agent.close()
    importlib.invalidate_caches()
    probe.identity = identify()
    probe.instead_of_waking = None
    probe.wake()
    _show_main_frame(probe)
