"""Starts muster's probe, then runs the sitecustomize that this one hides.

Every Python that a rank starts reads this file, so it keeps to syntax that Python 2 accepts.
"""

import os
import sys

try:
    if sys.version_info >= (3, 8):  # noqa: UP036
        import muster_probe

        muster_probe.start()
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
