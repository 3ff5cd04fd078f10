"""Lets pdb speak to `muster attach`, through the agent (worker/agent/debuggers.cpp)."""

from __future__ import annotations

import io
import json
import os
import select
import socket
import sys
import threading
from types import FrameType
from typing import Any

from .link import pass_to_agent
from .safety import Invocation, watch
from .stacks import Json, frame_json, own_part, trail_of, trail_of_traceback

_print = print  # Scripts replace it, to silence all ranks but the first.
_of_thread = threading.local()
LONGEST_PIECE = 8192


def _own_input() -> int | None:
    """Rank 0 has the input of `muster run`. Other processes have none."""
    try:
        descriptor = sys.stdin.fileno()
        return None if os.path.samestat(os.fstat(descriptor), os.stat(os.devnull)) else descriptor
    except (AttributeError, OSError, ValueError):
        return None


class _Console(io.TextIOBase):
    """While it is open, the job has no deadlines. Detaching is no end of its input."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self.depth = 0
        self._agent, theirs = socket.socketpair()
        self._agent.settimeout(None)
        with theirs:
            pass_to_agent("debugger", theirs.fileno())
        self._input: int | None = None
        self._stdin: Any = None
        self._stdout: Any = None

    def _tell(self, message: Json) -> None:
        try:
            self._agent.sendall(json.dumps(message).encode() + b"\n", socket.MSG_NOSIGNAL)
        except OSError:
            return

    def stop_at(self, place: Json | None, stdout: Any) -> None:
        self._input, self._stdin, self._stdout = _own_input(), sys.stdin, stdout
        self._tell({"place": place, "readsInput": self._input is not None})

    def write(self, text: str) -> int:
        if self._input is not None:
            self._stdout.write(text)
            self._stdout.flush()
        valid = text.encode(errors="replace").decode()
        for start in range(0, len(valid), LONGEST_PIECE):
            self._tell({"text": valid[start : start + LONGEST_PIECE]})
        return len(text)

    def readline(self, size: int | None = -1) -> str:  # type: ignore[override]
        self._tell({"wantsLine": True})
        agent = self._agent.fileno()
        while True:
            sources = select.poll()
            for source in (agent, self._input):
                if source is not None:
                    sources.register(source, select.POLLIN)
            source = sources.poll()[0][0]
            line = _line_from(source)
            if line or source == agent or os.isatty(source):
                return line
            line = self._stdin.readline()  # The script may have read ahead.
            if line:
                return str(line)
            self._input = None
            self._tell({"readsInput": False, "text": "(Pdb) ", "wantsLine": True})

    def close(self) -> None:
        if self.pid == os.getpid() and not self.closed:
            self._agent.shutdown(socket.SHUT_RDWR)  # A forked child may have it too.
        self._agent.close()
        super().close()


def _line_from(descriptor: int) -> str:
    """Byte by byte, since what a buffer holds cannot be waited for."""
    line = bytearray()
    while not line.endswith(b"\n"):
        byte = os.read(descriptor, 1)
        if not byte:
            break
        line += byte
    return line.decode(errors="replace")


def _place_of(frame: FrameType | None, traceback: Any) -> Json | None:
    traceback = getattr(traceback, "__traceback__", traceback)
    trail = trail_of(frame) if frame else trail_of_traceback(traceback)
    return frame_json((own_part(trail) or trail or (("<unknown>", 0, ""),))[-1])


def watch_debugger(pdb: Any) -> None:
    def before(call: Invocation) -> tuple[_Console, tuple[Any, ...]]:
        debugger = call.args[0]
        frame, traceback = (*call.args[1:], None, None)[:2]
        console = getattr(_of_thread, "console", None)
        if console is None or console.closed or console.pid != os.getpid():
            console = _of_thread.console = _Console()
        if console.depth == 0:
            console.stop_at(_place_of(frame, traceback), debugger.stdout)
        console.depth += 1
        # One with its own streams or its own prompt, as remote-pdb and ipdb have, keeps them.
        if not debugger.use_rawinput or type(debugger).cmdloop is not pdb.Pdb.cmdloop:
            return console, ()
        streams = debugger.stdin, debugger.stdout, sys.stdin
        debugger.stdin = debugger.stdout = sys.stdin = console
        debugger.use_rawinput = False
        return console, streams

    def after(call: Invocation, state: tuple[_Console, tuple[Any, ...]]) -> None:
        debugger, (console, streams) = call.args[0], state
        if streams:
            debugger.stdin, debugger.stdout, sys.stdin = streams
            debugger.use_rawinput = True
        console.depth -= 1
        has_frame = len(call.args) > 1 and call.args[1] is not None
        is_stepping = call.has_returned and has_frame and debugger.stoplineno != -1
        if console.depth == 0 and not is_stepping:
            console.close()

    pdb.print = _print
    watch(pdb.Pdb, "interaction", "breakpoints", before, after)
