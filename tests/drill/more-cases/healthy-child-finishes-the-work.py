"""Nothing is wrong: the script has ended, and Python waits for a child that computes."""

import multiprocessing
import time


def compress():
    deadline = time.monotonic() + 8
    while time.monotonic() < deadline:
        sum(range(1000))


multiprocessing.get_context("fork").Process(target=compress).start()
