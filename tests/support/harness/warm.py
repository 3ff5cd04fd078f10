"""Jobs under `warmRestart`."""

import os
import signal
from contextlib import suppress

import psutil

from harness.muster import Document, Muster
from harness.waiting import wait_until

WARM = {"maxRestarts": 1, "warmRestart": True, "backoff": "0s"}
# It waits in the first attempt, and ends in any other.
SAYS_HOW_IT_STARTED = """import os, time
started_as_standby = b"MUSTER_PROBE_STANDBY" in open("/proc/self/environ", "rb").read()
print("standby" if started_as_standby else "fresh", os.environ["TORCHELASTIC_RESTART_COUNT"])
while os.environ["MUSTER_ATTEMPT"] == "1":
    time.sleep(0.1)
"""


def standbys(muster: Muster) -> list[psutil.Process]:
    """Those that are ready."""
    found = []
    for process in muster.marker.processes():
        with suppress(psutil.Error):
            if process.name() == "muster-standby":
                found.append(process)
    return found


def wait_for_standbys(muster: Muster, count: int) -> list[psutil.Process]:
    return wait_until(
        lambda: len(found := standbys(muster)) == count and found,
        lambda: f"{count} standbys: {[it.read_text() for it in muster.home.rglob('muster.log')]}",
    )


def kill_rank(status: Document, rank: int = 0) -> None:
    os.kill(status["ranks"][rank]["pid"], signal.SIGKILL)
