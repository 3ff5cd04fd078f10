"""Starts muster's probe, then runs the sitecustomize that this one hides.

Every Python that a rank starts reads this file, so it keeps to syntax that Python 2 accepts.
"""

import os
import sys

# Under `warmRestart`, this process may have to wait until it is a rank.
_standby = os.environ.pop("MUSTER_PROBE_STANDBY", None)

try:
    if sys.version_info >= (3, 8):  # noqa: UP036
        import muster_probe

        muster_probe.start(is_standby=bool(_standby))
except Exception:
    pass

_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _here]
_ours = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _ours)
    if _standby:
        try:
            muster_probe.stand_by(_standby)
        except BaseException:
            os._exit(1)  # Or Python would run the script beside the attempt that is running.
