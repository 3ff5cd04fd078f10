"""Four emulated GPUs, for the CUDA build of PyTorch. See tests/support/emulated-gpu/README.md."""

import os
import subprocess
import sys
from pathlib import Path

from harness.muster import Muster

RUN = Path(__file__).resolve().parents[1] / "emulated-gpu" / "run"
# Or PyTorch waits up to a minute between an error of NCCL's and its abort.
ABORT_AT_ONCE = {"TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC": "100", "PYTHONUNBUFFERED": "1"}


def on_emulated_gpus(python: str | Path = sys.executable) -> list[str]:
    """What to put before a command, so that `python`'s PyTorch finds GPUs in it."""
    # A test's user has a home of its own, and would build the emulator anew there.
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return ["env", f"XDG_CACHE_HOME={cache}", str(RUN), str(python)]


def emulate_gpus(muster: Muster) -> None:
    """For all that it starts from now on, so that ranks may be killed, and outlive a command."""
    emulator = subprocess.check_output([*on_emulated_gpus(), "printenv", "LD_PRELOAD"], text=True)
    (folder := muster.folder / "emulated-gpu").mkdir()
    muster.env.update(
        LD_PRELOAD=emulator.strip(), EMULATED_GPU_DIR=str(folder), CUDA_VISIBLE_DEVICES="0,1,2,3"
    )
