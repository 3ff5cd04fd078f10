"""Spares a restarted rank the seconds that TCPStore sleeps if it dials before rank 0 listens."""

from __future__ import annotations

import socket
import time

from .outset import IS_RESTART, MASTER
from .stacks import Json

LONGEST_WAIT = 3.0
PAUSE = 0.005


def wait_for_store(join: Json) -> None:
    if not IS_RESTART or join["rank"] <= 0 or (join["host"], str(join["port"])) != MASTER:
        return
    try:
        family, kind, _, _, address = socket.getaddrinfo(*MASTER, type=socket.SOCK_STREAM)[0]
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
