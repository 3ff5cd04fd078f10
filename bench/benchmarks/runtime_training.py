"""muster-train beside Python's DDP on gloo: 2 ranks of one thread, batches of 64, fused AdamW."""

import itertools
import json
import socket
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from images import FASHION_MNIST, write_images
from measuring import PATIENCE, Command, Comparison, Setup
from ranks import Ranks
from trainers import PYTHON_TRAINER, Epoch, read_epoch, read_transport

DEVICES = ["cpu", "cpu"]
BATCH_SIZE = 64
JOINED_BATCH = BATCH_SIZE * len(DEVICES)
PEER = "Python DDP"


def options(model: str, data: Path, epochs: int) -> Command:
    return ["--model", model, "--data", data, f"--batch-size={BATCH_SIZE}", f"--epochs={epochs}"]


def step_microseconds(epoch: Epoch) -> float:
    return JOINED_BATCH / epoch.samples_per_second * 1e6


def our_step(command: Command, variables: dict[str, str], transport: str) -> Callable[[], float]:
    def sample() -> float:
        with Ranks(command, DEVICES, variables) as ranks:
            if (used := read_transport(ranks)) != transport:
                raise RuntimeError(f"muster-train uses {used}, and not {transport}")
            # The first epoch warms it up.
            return step_microseconds(read_epoch(ranks, 2))

    return sample


def peer_step(ranks: Ranks) -> Callable[[], float]:
    """It takes seconds to start, so it stays, and trains an epoch whenever it has its turn."""
    epochs = itertools.count(1)

    def sample() -> float:
        ranks.tell("go")
        return step_microseconds(read_epoch(ranks, next(epochs)))

    return sample


def compare_steps(
    setup: Setup, program: Path, model: str, steps: int, target: float
) -> list[Comparison]:
    data = write_images(setup.folder / model, steps * JOINED_BATCH, JOINED_BATCH)
    ours = [program, *options(model, data, 2)]
    theirs = [*PYTHON_TRAINER, *options(model, data, setup.rounds + 1), "--paced"]
    with ExitStack() as cleanup:
        samplers = [
            our_step(ours, {}, "shared memory"),
            peer_step(cleanup.enter_context(Ranks(theirs, DEVICES))),
        ]
        if model == "cnn":
            # As muster-train lays out its images.
            tuned = Ranks([*theirs, "--channels-last"], DEVICES)
            samplers.append(peer_step(cleanup.enter_context(tuned)))
        else:
            samplers.append(our_step(ours, {"MUSTER_SHARED_MEMORY": "off"}, "TCP"))
        in_memory, peer, third = setup.medians(*samplers)
    measure = f"{model.upper()} step"
    return [
        Comparison(measure, "µs", in_memory, PEER, peer, least_ratio=target),
        Comparison(measure, "µs", in_memory, f"{PEER}, channels_last", third, 1.5)
        if model == "cnn"
        else Comparison(f"{measure} on TCP", "µs", third, PEER, peer),
    ]


def our_start(command: Command) -> float:
    """A rank tells its agent of its first step at once, so this plays the agent."""
    name = f"muster-bench-{uuid.uuid4()}"
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind(f"\0{name}")
        agent.listen()
        agent.settimeout(PATIENCE)
        with Ranks(command, DEVICES, {"MUSTER_AGENT": f"@{name}"}) as ranks:
            read_transport(ranks)
            with agent.accept()[0] as link, link.makefile() as reports:
                link.settimeout(PATIENCE)
                report = reports.readline()
            spent = time.perf_counter() - ranks.began
            if not report or json.loads(report)["step"] != 1:
                ranks.finish()
                raise RuntimeError(f"muster-train's first report is not of step 1: {report!r}")
    return spent * 1000


def peer_start(command: Command) -> float:
    with Ranks(command, DEVICES) as ranks:
        ranks.expect("took the first step")
        return (time.perf_counter() - ranks.began) * 1000


def compare_starts(setup: Setup, program: Path) -> Comparison:
    is_real = FASHION_MNIST.is_dir()
    data = FASHION_MNIST if is_real else write_images(setup.folder / "whole", 60_000, 10_000)
    ours, theirs = setup.medians(
        lambda: our_start([program, *options("mlp", data, 1)]),
        lambda: peer_start([*PYTHON_TRAINER, *options("mlp", data, 1)]),
    )
    measure = f"start to first step, on {'Fashion-MNIST' if is_real else 'made-up images'}"
    return Comparison(measure, "ms", ours, PEER, theirs, least_ratio=5)


def run(setup: Setup) -> list[Comparison]:
    program = setup.muster.with_name("muster-train")
    if not program.exists():
        print("Skipped: built with RUNTIME=off", file=sys.stderr)
        return []
    return [
        *compare_steps(setup, program, "mlp", steps=150, target=1.7),
        *compare_steps(setup, program, "cnn", steps=80, target=1.25),
        compare_starts(setup, program),
    ]
