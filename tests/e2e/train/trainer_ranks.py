"""Runs the real muster-train, playing its launcher."""

import re
from pathlib import Path

from harness import BIN, Muster, Result, Started
from made_up_data import Arrays, write_safetensors

PROGRAM = BIN / "muster-train"


class Trainer:
    def __init__(self, muster: Muster, port: int, data: Path) -> None:
        self.muster = muster
        self.port = port
        self.data = data
        self.checkpoints = muster.folder / "my checkpoints"

    def use(self, arrays: Arrays) -> Arrays:
        self.data = write_safetensors(self.muster.folder / "data.safetensors", arrays)
        return arrays

    def as_rank(self, rank: int, ranks: int, **variables) -> Muster:
        place = {"RANK": rank, "WORLD_SIZE": ranks, "OMP_NUM_THREADS": 1}
        master = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": self.port}
        # No folder can be made there, so every test shows that only rank 0 uses one.
        folder = {"MUSTER_CHECKPOINT_DIR": self.checkpoints if rank == 0 else PROGRAM / "none"}
        return self.muster.with_env(**place | master | folder | variables)

    def command(self, *options) -> list:
        """An option that is text is split into words."""
        words = [w for o in options for w in (o.split() if isinstance(o, str) else [o])]
        return [PROGRAM, "--data", self.data, *words]

    def start(self, rank: int, ranks: int, *options, **variables) -> Started:
        return self.as_rank(rank, ranks, **variables).start_program(self.command(*options))

    def run(self, ranks: int, *options, code: int = 0, **variables) -> list[Result]:
        # Rank 0 comes last, so that the others have to wait for it.
        started = [self.start(r, ranks, *options, **variables) for r in reversed(range(ranks))]
        return [rank.finish(code) for rank in reversed(started)]

    def refusal(self, ranks: int, *options) -> str:
        """What all ranks say as they fail."""
        [line] = {last_line(result) for result in self.run(ranks, *options, code=1)}
        assert line.startswith("muster-train: ")
        return line.removeprefix("muster-train: ")

    def start_afresh(self) -> None:
        self.checkpoints = self.checkpoints.with_name(self.checkpoints.name + " again")

    def saved(self) -> list[Path]:
        return sorted(self.checkpoints.glob("step-?????????"))

    def saved_steps(self) -> list[int]:
        return [int(path.name.removeprefix("step-")) for path in self.saved()]


def last_line(result: Result) -> str:
    return result.err.splitlines()[-1]


def epochs_in(output: str) -> list[dict[str, float]]:
    """The metrics of each epoch line that do not depend on the clock."""
    lines = [line for line in output.splitlines() if line.startswith("epoch ")]
    pattern = r"(loss|accuracy|testLoss)=(\S+)"
    return [{name: float(value) for name, value in re.findall(pattern, line)} for line in lines]


def bytes_of(checkpoint: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in checkpoint.iterdir()}
