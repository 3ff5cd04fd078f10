"""The way to the agent: its socket, and a file in memory that it can read after a crash.

The file starts with a ring of the latest calls, one JSON text to a slot. faulthandler appends.
"""

from __future__ import annotations

import array
import faulthandler
import json
import mmap
import os
import signal
import socket

from .stacks import Json

# These three are also in worker/agent/black_box.cpp and its header.
SLOTS = 16
SLOT_BYTES = 1024
STACK_SIGNAL = 55


def anonymous_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("muster-probe")
    import tempfile

    with tempfile.TemporaryFile(dir="/tmp") as file:
        return os.dup(file.fileno())


def pass_to_agent(purpose: str, descriptor: int) -> None:
    address = os.environ["MUSTER_AGENT"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as agent:
        agent.settimeout(0.2)
        agent.connect("\0" + address[1:] if address.startswith("@") else address)
        rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [descriptor]))
        agent.sendmsg([f"{purpose}\n".encode()], [rights], socket.MSG_NOSIGNAL)


class Link:
    def __init__(self, address: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        self._socket.settimeout(0.2)  # A frozen agent must not hold the rank up.
        self._socket.connect("\0" + address[1:] if address.startswith("@") else address)
        self._inode = os.fstat(self._socket.fileno()).st_ino
        self._file = anonymous_file()
        # Written and not merely sized, so that a full disk is an error now and no SIGBUS later.
        os.write(self._file, bytes(SLOTS * SLOT_BYTES))
        self.ring = mmap.mmap(self._file, SLOTS * SLOT_BYTES)
        rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [self._file]))
        self._socket.sendmsg([b"\n"], [rights], socket.MSG_NOSIGNAL)
        if not faulthandler.is_enabled():
            faulthandler.enable(self._file)
        # Dumping all threads can crash a process whose threads come and go.
        if signal.getsignal(STACK_SIGNAL) == signal.SIG_DFL:
            faulthandler.register(STACK_SIGNAL, self._file, all_threads=False)

    def _is_ours(self) -> bool:
        """A script that closes every descriptor may have opened something else under our number."""
        try:
            return os.fstat(self._socket.fileno()).st_ino == self._inode
        except OSError:
            return False

    def send(self, snapshot: Json) -> None:
        if not self._is_ours():
            self._socket.detach()
            return
        text = json.dumps({"v": 1, "probe": snapshot}, separators=(",", ":"))
        try:
            # The first line end closes whatever an earlier time-out tore.
            self._socket.sendall(f"\n{text}\n".encode(), socket.MSG_NOSIGNAL)
        except OSError:
            return

    def abandon(self) -> None:
        """In a forked child, whose crash is not its parent's."""
        if not self._is_ours():
            self._socket.detach()
            return
        self._socket.close()
        self.ring.close()
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), self._file, inheritable=False)
