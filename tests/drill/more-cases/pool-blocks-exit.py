"""Python waits for a pool's task, which never ends."""

import signal
from concurrent.futures import ProcessPoolExecutor

pool = ProcessPoolExecutor(1)
pool.submit(signal.pause)
