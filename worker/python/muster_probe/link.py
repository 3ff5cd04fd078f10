"""The way to the agent: its socket, and a file in memory that it can read after a crash.

The file starts with a ring of the latest calls, one JSON text to a slot. faulthandler appends.
`socket` and `signal` would double the time that Python takes to start, so this uses their C halves.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import faulthandler
import os
import sys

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


def offer_to_agent(purpose: str, descriptor: int, patience: float = 0.2) -> _socket.socket:
    """Gives the connection. A frozen agent must not hold the rank up."""
    address = os.environ["MUSTER_AGENT"]
    agent = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        agent.settimeout(patience)
        agent.connect("\0" + address[1:] if address.startswith("@") else address)
        rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor.to_bytes(4, sys.byteorder))
        agent.sendmsg([f"{purpose}\n".encode()], [rights], _socket.MSG_NOSIGNAL)
    except OSError:
        agent.close()
        raise
    return agent


def pass_to_agent(purpose: str, descriptor: int) -> None:
    offer_to_agent(purpose, descriptor).close()


class Link:
    def __init__(self) -> None:
        self.file = anonymous_file()
        # Written and not merely sized, so that a full disk is an error now and no SIGBUS later.
        os.write(self.file, bytes(SLOTS * SLOT_BYTES))
        self._socket = offer_to_agent("", self.file)
        self._inode = os.fstat(self._socket.fileno()).st_ino
        if not faulthandler.is_enabled():
            faulthandler.enable(self.file)
        # Dumping all threads can crash a process whose threads come and go.
        if _signal.getsignal(STACK_SIGNAL) == _signal.SIG_DFL:
            faulthandler.register(STACK_SIGNAL, self.file, all_threads=False)

    def is_ours(self) -> bool:
        """A script that closes every descriptor may have opened something else under our number."""
        try:
            return os.fstat(self._socket.fileno()).st_ino == self._inode
        except OSError:
            return False

    def send(self, snapshot: str) -> None:
        if not self.is_ours():
            self._socket.detach()
            return
        try:
            # The first line end closes whatever an earlier time-out tore.
            self._socket.sendall(f'\n{{"v":1,"probe":{snapshot}}}\n'.encode(), _socket.MSG_NOSIGNAL)
        except OSError:
            return

    def abandon(self) -> None:
        """In a forked child, whose crash is not its parent's."""
        if not self.is_ours():
            self._socket.detach()
            return
        self._socket.close()
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), self.file, inheritable=False)
