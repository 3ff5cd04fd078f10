"""Spares a restarted rank the seconds that TCPStore sleeps if it dials before rank 0 listens."""

from __future__ import annotations

import os
import socket
import time

from .stacks import Json

LONGEST_WAIT = 3.0
PAUSE = 0.005
_IS_RESTART = os.environ.get("MUSTER_ATTEMPT", "1") != "1"
_MASTER = os.environ.get("MASTER_ADDR"), os.environ.get("MASTER_PORT")


def wait_for_store(join: Json) -> None:
    if not _IS_RESTART or join["rank"] <= 0 or (join["host"], str(join["port"])) != _MASTER:
        return
    try:
        family, kind, _, _, address = socket.getaddrinfo(*_MASTER, type=socket.SOCK_STREAM)[0]
        deadline = time.monotonic() + LONGEST_WAIT
        while time.monotonic() < deadline:
            with socket.socket(family, kind) as connection:
                connection.settimeout(LONGEST_WAIT)
                try:
                    return connection.connect(address)
                except ConnectionRefusedError:
                    time.sleep(PAUSE)
    except OSError:
        return  # PyTorch will say what is wrong.
