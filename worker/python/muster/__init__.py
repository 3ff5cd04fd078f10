"""For a training script under muster, and for a program that starts jobs.

It needs Python 3.8 and its standard library only. docs/python.md describes it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._rank import params, report, should_stop

if TYPE_CHECKING:
    from ._client import Job, JobFailed, MusterError, Verdict, cancel, run, status, submit, wait
    from ._launch import launch

__all__ = [
    "Job",
    "JobFailed",
    "MusterError",
    "Verdict",
    "cancel",
    "launch",
    "params",
    "report",
    "run",
    "should_stop",
    "status",
    "submit",
    "wait",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """A rank does not pay for the client's imports."""
        if name not in __all__:
            raise AttributeError(f"module 'muster' has no attribute {name!r}")
        from . import _client, _launch

        return getattr(_launch if name == "launch" else _client, name)
