"""Four emulated GPUs, for the CUDA build of PyTorch. tests/emulated-gpu/README.md has the rest."""

import sys
from pathlib import Path

RUN = Path(__file__).resolve().parents[1] / "emulated-gpu" / "run"


def on_emulated_gpus(python: str | Path = sys.executable) -> list[str]:
    """What to put before a command, so that `python`'s PyTorch finds GPUs in it."""
    return [str(RUN), str(python)]
