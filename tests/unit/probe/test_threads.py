"""The probe's threads cannot be left to start after Python has ended."""

import subprocess
import sys

from harness import ROOT

SCRIPT = """import sys, time
from muster_probe.threads import own_threads, start_thread

sys.setswitchinterval(100)  # The new thread runs only if this one waits for it.
start_thread(lambda: time.sleep(100))
print(len(own_threads))
"""


def test_a_thread_is_running_once_it_has_been_started():
    command = [sys.executable, "-B", "-c", SCRIPT]
    done = subprocess.run(command, cwd=ROOT / "worker/python", capture_output=True, text=True)
    assert done.stdout == "1\n", done.stderr
