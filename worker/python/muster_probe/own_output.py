"""Gives a launcher's rank a pipe of its own, so that its prints are not taken for rank 0's."""

from __future__ import annotations

import os

from .link import offer_to_agent
from .safety import guarded


def _is_shared(descriptor: int) -> bool:
    try:
        return str(os.fstat(descriptor).st_ino) == os.environ.get("MUSTER_PROBE_OUTPUT")
    except OSError:
        return False


@guarded("metrics")
def separate_output(local_rank: int | None) -> None:
    """The agent writes it to the same log. Output that was redirected stays where it is.

    Rank 0 keeps the launcher's pipe, and only lets the agent know that it will have it to itself.
    """
    if local_rank is None or not _is_shared(1):
        return
    read_end, write_end = os.pipe()
    try:
        agent = offer_to_agent(str(local_rank), read_end, patience=5)
        try:
            if agent.recv(1) and local_rank > 0:
                for descriptor in filter(_is_shared, (1, 2)):
                    os.dup2(write_end, descriptor)
        finally:
            agent.close()
    finally:
        os.close(read_end)
        os.close(write_end)
