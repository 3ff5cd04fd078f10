"""Four emulated GPUs, for the CUDA build of PyTorch. tests/emulated-gpu/README.md has the rest."""

import os
import sys
from pathlib import Path

RUN = Path(__file__).resolve().parents[1] / "emulated-gpu" / "run"
# Or PyTorch waits up to a minute between an error of NCCL's and its abort.
ABORT_AT_ONCE = {"TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC": "100", "PYTHONUNBUFFERED": "1"}


def on_emulated_gpus(python: str | Path = sys.executable) -> list[str]:
    """What to put before a command, so that `python`'s PyTorch finds GPUs in it."""
    # A test's user has a home of its own, and would build the emulator anew there.
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return ["env", f"XDG_CACHE_HOME={cache}", str(RUN), str(python)]
