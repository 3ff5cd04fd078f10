"""SIGKILL at a chosen system call, by strace.

A process changes nothing outside itself between two calls, so killing it on its way into each call
that changes something leaves every state that a kill can.
"""

import itertools
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.muster import Muster, Result, Word
from harness.server import Server

# Each is a family, because architectures differ in which of its members they have.
RENAME = "/^(rename|link)"
FORK = "/^(clone|v?fork|wait4)"
SYNC = "/^f(data)?sync"
MKDIR = "/^mkdir"
OPEN = "/^open"
OTHERS = ("write", "flock", "/^unlink")
CALLS = [
    RENAME,
    FORK,
    *(pytest.param(c, marks=pytest.mark.slow) for c in (SYNC, MKDIR, OPEN, *OTHERS)),
]


def strace(call: str, nth: int) -> list[Word]:
    return [
        "strace",
        "-o",
        "/dev/null",
        f"-etrace={call}",
        f"-einject={call}:signal=KILL:when={nth}",
    ]


def points() -> Iterator[int]:
    """For a loop that ends when the program survives."""
    yield from itertools.islice(itertools.count(1), 1000)
    raise AssertionError("it never got through")


def run_killed(muster: Muster, call: str, nth: int, *arguments: Word) -> Result | None:
    """Nothing if the command was killed, which it is not if it makes fewer such calls."""
    result = muster.execute([*strace(call, nth), muster.program, *arguments], code=None)
    if result.code in (-signal.SIGKILL, 128 + signal.SIGKILL):
        return None
    assert result.code == 0, result
    return result


@contextmanager
def killing(server: Server, call: str, nth: int) -> Iterator[None]:
    """The server dies at the nth such call of any one thread, or else on the way out."""
    pid = server.command.process.pid
    tracer = server.muster.start_program([*strace(call, nth), "-f", "-bexecve", "-p", pid])
    if tracer.wait_for_text("attached|not permitted")[0] != "attached":
        pytest.skip("attaching strace to a server is not permitted here")
    try:
        yield
    finally:
        server.kill()
        tracer.finish(code=None)


def drafts(home: Path) -> list[str]:
    return [path.name for path in home.glob("jobs/.*")]
