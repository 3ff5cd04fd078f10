"""Whether the probe takes a script for one that has ended."""

import subprocess
import sys

from harness import ROOT

SCRIPT = """import atexit, sys
from muster_probe.endings import Endings

endings = Endings()
endings.find_main_frame(sys._getframe())

def batches():
    yield sys._getframe()

# The probe may get a generator's frame, and look at it only after it has yielded.
stream = batches()
print(endings.has_left_main(next(stream)), endings.has_left_main(None))
atexit.register(lambda: print(endings.has_left_main(sys._getframe())))
"""


def test_only_the_exit_is_taken_for_the_end():
    command = [sys.executable, "-B", "-c", SCRIPT]
    done = subprocess.run(command, cwd=ROOT / "worker/python", capture_output=True, text=True)
    assert done.stdout.split() == ["False", "False", "True"], done.stderr
