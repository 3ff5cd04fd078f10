"""What muster-train and its peer in Python have in common."""

import sys
from dataclasses import dataclass
from pathlib import Path

from ranks import Ranks

PYTHON_TRAINER: list[str | Path] = [sys.executable, Path(__file__).parent / "peers/train.py"]
# muster-train's first line, which names none if there is nothing to carry.
TRANSPORT_LINE = r"^training .*?(?: over (.+))?$"


@dataclass(frozen=True)
class Epoch:
    loss: float
    accuracy: float
    samples_per_second: float


def epoch_line(number: int) -> str:
    return rf"^epoch {number}/.* loss=(\S+) accuracy=(\S+) samplesPerSecond=(\S+)"


def read_epoch(ranks: Ranks, number: int) -> Epoch:
    return Epoch(*map(float, ranks.expect(epoch_line(number)).groups()))


def read_transport(ranks: Ranks) -> str:
    return ranks.expect(TRANSPORT_LINE)[1] or "no other rank"
