"""Nothing is wrong: a thread is still computing, past stallTimeout, when the script ends."""

import threading
import time


def compress():
    deadline = time.monotonic() + 8
    while time.monotonic() < deadline:
        sum(range(1000))


threading.Thread(target=compress).start()
