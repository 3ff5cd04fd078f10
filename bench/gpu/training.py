"""muster-train on a GPU: does it learn as on the CPU, and how fast beside Python's DDP?"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from images import write_images
from trainers import PYTHON_TRAINER, TRANSPORT_LINE, Epoch, epoch_line

from gpu.machine import SHARE_A_GPU, Machine
from gpu.report import Check, Result

EPOCHS = 2
# However many ranks share it, so that all runs learn from the same batches.
JOINED_BATCH = 128
# Rounding, dropout and the size of a rank's batch for batch norm move the figures this far at most.
ACCURACY_TOLERANCE = 0.02
LOSS_TOLERANCE = 0.05
# Chance is 0.1. Matching a run that has learnt nothing would show nothing.
LEAST_ACCURACY = 0.5


@dataclass(frozen=True)
class Run:
    model: str
    precision: str
    ranks: int
    transport: str

    def __str__(self) -> str:
        ranks = "1-rank" if self.ranks == 1 else f"{self.ranks}-ranks"
        transport = self.transport.lower().replace(" ", "-")
        return f"train/{self.model}-{self.precision}-{ranks}-{transport}"


RUNS = [
    Run("mlp", "fp32", 1, "NCCL"),
    Run("mlp", "fp32", 2, "NCCL"),
    Run("mlp", "bf16", 2, "shared memory"),
    Run("cnn", "fp32", 1, "NCCL"),
    Run("cnn", "bf16", 2, "NCCL"),
    Run("cnn", "fp32", 2, "shared memory"),
]


def faults_of(ours: Epoch, on_cpu: Epoch) -> list[str]:
    if on_cpu.accuracy < LEAST_ACCURACY:
        return ["the CPU has learnt too little to compare with"]
    faults = []
    if not abs(ours.accuracy - on_cpu.accuracy) <= ACCURACY_TOLERANCE:
        faults.append(f"accuracy {ours.accuracy:.4f}, but {on_cpu.accuracy:.4f} on the CPU")
    if not abs(ours.loss / on_cpu.loss - 1) <= LOSS_TOLERANCE:
        faults.append(f"loss {ours.loss:.4f}, but {on_cpu.loss:.4f} on the CPU")
    return faults


def last_epoch(output: str) -> Epoch:
    return Epoch(*map(float, re.findall(epoch_line(EPOCHS), output, re.MULTILINE)[0]))


class Training:
    def __init__(self, machine: Machine, program: Callable[[], Path], folder: Path) -> None:
        self._machine, self._program, self._folder = machine, program, folder
        self._on_cpu: dict[str, Epoch] = {}

    def checks(self) -> list[Check]:
        return [Check(str(run), partial(self._check, run)) for run in RUNS]

    @cached_property
    def _data(self) -> Path:
        samples = JOINED_BATCH * (10 if self._machine.is_emulated else 200)
        return write_images(self._folder / "images", samples, samples // 2)

    def _train(self, run: Run, fields: list[str], *command: str | Path) -> str:
        options = [f"--data={self._data}", f"--model={run.model}", f"--precision={run.precision}"]
        options += [f"--epochs={EPOCHS}", f"--batch-size={JOINED_BATCH // run.ranks}"]
        output, _ = self._machine.run(run.ranks, fields, [*command, *options, "--schedule=cosine"])
        return re.sub(r"(?m)^\[rank 0\] ", "", output)

    def _reference(self, model: str) -> Epoch:
        if model not in self._on_cpu:
            output = self._train(Run(model, "fp32", 1, ""), ["gpusPerRank=0"], self._program())
            self._on_cpu[model] = last_epoch(output)
        return self._on_cpu[model]

    def _check(self, run: Run) -> Result:
        backend = "nccl" if run.transport == "NCCL" else "gloo"
        fields = self._machine.fields_for_nccl(run.ranks) if backend == "nccl" else [SHARE_A_GPU]
        # muster tells ranks that share a GPU to use gloo.
        output = self._train(run, fields, "env", f"MUSTER_DIST_BACKEND={backend}", self._program())
        if (used := re.findall(TRANSPORT_LINE, output, re.MULTILINE)[0]) != run.transport:
            return Result("FAILED", f"it used {used or 'no transport'}\n{output}")
        ours = last_epoch(output)
        if self._machine.is_emulated:
            learning = "learning not checked"
        elif faults := faults_of(ours, self._reference(run.model)):
            return Result("FAILED", "; ".join(faults))
        else:
            learning = f"accuracy {ours.accuracy:.3f}, as on the CPU"
        python = [*PYTHON_TRAINER, f"--backend={backend}", "--channels-last"]
        theirs = last_epoch(self._train(run, [*fields, "probe=false"], *python)).samples_per_second
        speed = ours.samples_per_second
        ratio = f"{speed / theirs:.2f}x: {speed:.0f} samples/s, Python's DDP {theirs:.0f}"
        return Result("ok", f"{ratio}; {learning}" + ("; sharing a GPU" if fields else ""))
