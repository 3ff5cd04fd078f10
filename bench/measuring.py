"""What the benchmarks share."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Command = Sequence[str | Path]
PATIENCE = 120


@dataclass(frozen=True)
class Comparison:
    """A cost of muster's beside the same cost of a peer's, if it has one: lower is better."""

    measure: str
    unit: str
    ours: float
    peer: str = ""
    theirs: float = 0
    least_ratio: float | None = None
    limit: float | None = None

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    def target(self) -> str:
        if self.least_ratio is not None:
            return f"at least {self.least_ratio:.3g}x"
        return "" if self.limit is None else f"under {self.limit:g} {self.unit}"

    def met(self) -> bool | None:
        if self.least_ratio is not None:
            return self.ratio >= self.least_ratio
        return None if self.limit is None else self.ours < self.limit


@dataclass(frozen=True)
class Setup:
    muster: Path
    python_bin: Path
    folder: Path
    rounds: int

    @property
    def environment(self) -> dict[str, str]:
        ours = {name: text for name, text in os.environ.items() if not name.startswith("MUSTER_")}
        return ours | {"MUSTER_HOME": str(self.folder / "home"), "TMPDIR": str(self.folder)}

    def start(self, command: Command) -> subprocess.Popen[str]:
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def output(self, command: Command) -> str:
        with self.start(command) as process:
            try:
                output, errors = process.communicate(timeout=PATIENCE)
            finally:
                process.terminate()
        if process.returncode != 0:
            raise RuntimeError(f"{command} exited with {process.returncode}:\n{output}{errors}")
        return output

    def milliseconds(self, command: Command) -> float:
        started = time.perf_counter()
        self.output(command)
        return (time.perf_counter() - started) * 1000

    def medians(self, *samplers: Callable[[], float]) -> list[float]:
        """The samplers take turns, so that a change in load falls on all alike."""
        for warm_up in samplers:
            warm_up()
        rounds = [[sample() for sample in samplers] for _ in range(self.rounds)]
        return [statistics.median(samples) for samples in zip(*rounds, strict=True)]


def wait_for(what: str, find: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE
    while (found := find()) is None:
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.02)
    return found
