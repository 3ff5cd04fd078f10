"""What muster-train and its peer in Python have in common."""

import sys
from dataclasses import dataclass
from pathlib import Path

from ranks import Ranks

PYTHON_TRAINER: list[str | Path] = [sys.executable, Path(__file__).parent / "peers/train.py"]


@dataclass(frozen=True)
class Epoch:
    loss: float
    accuracy: float
    samples_per_second: float


def read_epoch(ranks: Ranks, number: int) -> Epoch:
    figures = r"loss=(\S+) accuracy=(\S+) samplesPerSecond=(\S+)"
    return Epoch(*map(float, ranks.expect(rf"^epoch {number}/.* {figures}").groups()))


def read_transport(ranks: Ranks) -> str:
    """From muster-train's first line, which names none if there is nothing to carry."""
    return ranks.expect(r"^training .*?(?: over (.+))?$")[1] or "no other rank"
