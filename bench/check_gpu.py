"""The checks of scripts/check-gpu.sh, which builds the program and counts the GPUs."""

import argparse
import itertools
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from images import FASHION_MNIST, write_images
from ranks import Ranks
from trainers import PYTHON_TRAINER, Epoch, read_epoch, read_transport

EPOCHS = 2
# However many ranks share it, so that all runs learn from the same batches.
JOINED_BATCH = 128
# Rounding, dropout and the size of a rank's batch for batch norm move the figures this far at most.
ACCURACY_TOLERANCE = 0.02
LOSS_TOLERANCE = 0.05
# Chance is 0.1. Matching a run that has learnt nothing would show nothing.
LEAST_ACCURACY = 0.5
ROW = "{:<6}{:<6}{:<26}{:<15}{:>8}{:>10}{:>11}{:>11}{:>11}{:>7}  {}"


@dataclass(frozen=True)
class Arrangement:
    name: str
    devices: list[str]
    transport: str


REFERENCE = Arrangement("the CPU's reference", ["cpu"], "no other rank")


def arrangements(gpus: int) -> list[Arrangement]:
    if gpus == 0:
        return [
            Arrangement("one rank, with no GPU", ["cpu"], "no other rank"),
            Arrangement("two ranks, with no GPU", ["cpu", "cpu"], "shared memory"),
        ]
    on_one = [
        Arrangement("one NCCL rank", ["cuda:0"], "NCCL"),
        Arrangement("two ranks sharing a GPU", ["cuda:0", "cuda:0"], "shared memory"),
    ]
    return on_one + [Arrangement("two NCCL ranks", ["cuda:0", "cuda:1"], "NCCL")] * (gpus > 1)


@dataclass(frozen=True)
class Run:
    data: Path
    model: str
    precision: str
    arrangement: Arrangement

    def options(self) -> list[str]:
        batch_size = JOINED_BATCH // len(self.arrangement.devices)
        options = [f"--data={self.data}", f"--model={self.model}", f"--precision={self.precision}"]
        return [*options, f"--epochs={EPOCHS}", f"--batch-size={batch_size}", "--schedule=cosine"]

    def ours(self, program: Path) -> tuple[str, Epoch]:
        with Ranks([program, *self.options()], self.arrangement.devices) as ranks:
            transport, last = read_transport(ranks), read_epoch(ranks, EPOCHS)
            ranks.finish()
        return transport, last

    def pythons(self) -> Epoch:
        backend = "nccl" if self.arrangement.transport == "NCCL" else "gloo"
        command = [*PYTHON_TRAINER, *self.options(), f"--backend={backend}", "--channels-last"]
        with Ranks(command, self.arrangement.devices) as ranks:
            return read_epoch(ranks, EPOCHS)

    def show(self, transport: str, ours: Epoch, peer: Epoch | None, result: str) -> None:
        speed = ours.samples_per_second
        own = [f"{ours.loss:.4f}", f"{ours.accuracy:.4f}", f"{speed:.0f}"]
        theirs = ["", "", ""]
        if peer:
            ratio = speed / peer.samples_per_second
            theirs = [f"{peer.accuracy:.4f}", f"{peer.samples_per_second:.0f}", f"{ratio:.2f}x"]
        names = [self.model, self.precision, self.arrangement.name, transport]
        print(ROW.format(*names, *own, *theirs, result).rstrip(), flush=True)


def faults_of(run: Run, transport: str, ours: Epoch, reference: Epoch) -> list[str]:
    faults = []
    if transport != run.arrangement.transport:
        faults.append(f"it did not use {run.arrangement.transport}")
        if run.arrangement.transport == "NCCL":
            faults[-1] += " (if CMake said `Skipping NCCL`, install a CUDA toolkit)"
    if not abs(ours.accuracy - reference.accuracy) <= ACCURACY_TOLERANCE:
        faults.append(f"its accuracy is not within {ACCURACY_TOLERANCE} of the CPU's")
    if not abs(ours.loss / reference.loss - 1) <= LOSS_TOLERANCE:
        faults.append(f"its loss is not within {LOSS_TOLERANCE:.0%} of the CPU's")
    return faults


def passes(run: Run, program: Path, reference: Epoch) -> bool:
    """Whatever goes wrong, the other runs are still made: time on a GPU is scarce."""
    try:
        transport, ours = run.ours(program)
        peer = run.pythons()
    except RuntimeError as error:
        print(f"{run.model} {run.precision}, {run.arrangement.name}: FAILED: {error}", flush=True)
        return False
    faults = faults_of(run, transport, ours, reference)
    run.show(transport, ours, peer, f"FAILED: {'; '.join(faults)}" if faults else "ok")
    return not faults


def check_model(model: str, program: Path, data: Path, gpus: int) -> list[bool]:
    on_cpu = Run(data, model, "fp32", REFERENCE)
    transport, reference = on_cpu.ours(program)
    on_cpu.show(transport, reference, None, "")
    if reference.accuracy < LEAST_ACCURACY:
        raise RuntimeError(f"{model} has learnt too little on the CPU to compare; raise --samples")
    return [
        passes(Run(data, model, precision, arrangement), program, reference)
        for arrangement, precision in itertools.product(arrangements(gpus), ["fp32", "bf16"])
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="check-gpu.sh", description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--gpus", type=int, required=True)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--samples", type=int, default=60_000)
    options = parser.parse_args()
    if options.data and not options.data.is_dir():
        parser.error(f"--data must be a folder, and {options.data} is not")
    if options.samples < JOINED_BATCH:
        parser.error(f"--samples must be at least {JOINED_BATCH}")
    real = options.data or FASHION_MNIST

    print(f"{EPOCHS} epochs of {real if real.is_dir() else 'made-up images'}; the last is timed")
    heads = ["loss", "accuracy", "samples/s", "Python's", "samples/s", "ratio"]
    print(ROW.format("model", "", "", "transport", *heads, "").rstrip(), flush=True)
    results = []
    with tempfile.TemporaryDirectory(prefix="muster-gpu-") as folder:
        try:
            data = write_images(Path(folder, "data"), options.samples, options.samples // 2, real)
            for model in ("mlp", "cnn"):
                results += check_model(model, options.program.resolve(), data, options.gpus)
        except (OSError, RuntimeError) as error:
            sys.exit(f"check-gpu.sh: {error}")
    limits = {0: " No GPU was used.", 1: " Two NCCL ranks need two GPUs, and were not run."}
    print(f"{sum(results)} of {len(results)} checks passed.{limits.get(options.gpus, '')}")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
