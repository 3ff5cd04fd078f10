"""Runs the real muster-train, playing the launcher and the agent."""

import gzip
import json
import os
import re
import socket
import struct
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("MUSTER_BIN", ROOT / "build/bin")) / "muster-train"
PATIENCE = 120

# Batches of 24 leave one sample for the last step, so some ranks get none.
TRAIN_SAMPLES = 97
TEST_SAMPLES = 101

Report = dict[str, Any]


def make_split(samples: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Noise with a faint row that gives the label away: learnable, but not at once."""
    random = np.random.default_rng(seed)
    labels = random.integers(10, size=samples, dtype=np.uint8)
    images = random.integers(128, size=(samples, 28, 28), dtype=np.uint8)
    images[np.arange(samples), 2 * labels] += 60
    return images, labels


def idx(array: np.ndarray) -> bytes:
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def write_data(folder: Path, train_samples: int = TRAIN_SAMPLES) -> Path:
    folder.mkdir()
    for prefix, samples, seed in [("train", train_samples, 1), ("t10k", TEST_SAMPLES, 2)]:
        images, labels = make_split(samples, seed)
        (folder / f"{prefix}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(images)))
        (folder / f"{prefix}-labels-idx1-ubyte").write_bytes(idx(labels))
    return folder


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str
    reports: list[Report]

    def epoch_metric(self, name: str) -> list[float]:
        return [r["metrics"][name] for r in self.reports if "accuracy" in r["metrics"]]


@dataclass
class Rank:
    process: subprocess.Popen[str]
    agent: socket.socket

    def reports(self) -> Iterator[Report]:
        connection, _ = self.agent.accept()
        connection.settimeout(PATIENCE)
        with connection, connection.makefile() as lines:
            yield from map(json.loads, lines)

    def finish(self) -> Outcome:
        stdout, stderr = self.process.communicate(timeout=PATIENCE)
        return Outcome(self.process.returncode, stdout, stderr, list(self.reports()))


class Launcher:
    """Holds a port without listening on it, as muster does, and ends whatever it started."""

    def __init__(self, cleanup: ExitStack, data: Path) -> None:
        self.cleanup = cleanup
        self.data = data
        family = socket.AF_INET6 if socket.has_dualstack_ipv6() else socket.AF_INET
        holder = cleanup.enter_context(socket.socket(family))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("", 0))
        self.port = holder.getsockname()[1]

    def start(self, rank: int, world_size: int, *options: str, **variables: str) -> Rank:
        name = variables.setdefault("MUSTER_AGENT", f"@muster-test-{uuid.uuid4()}")
        agent = self.cleanup.enter_context(socket.socket(socket.AF_UNIX))
        agent.bind(re.sub("^@", "\0", name))
        agent.listen()
        agent.settimeout(PATIENCE)
        environment = {
            "RANK": str(rank),
            "WORLD_SIZE": str(world_size),
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(self.port),
            "OMP_NUM_THREADS": "1",
        }
        process = subprocess.Popen(
            [PROGRAM, "--data", self.data, *options],
            env=environment | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)
        return Rank(process, agent)

    def run(self, world_size: int, *options: str, **variables: str) -> list[Outcome]:
        # Rank 0 comes last, so that the others have to wait for its store.
        ranks = [
            self.start(rank, world_size, *options, **variables)
            for rank in reversed(range(world_size))
        ]
        return [rank.finish() for rank in reversed(ranks)]

    def train(self, world_size: int, *options: str, **variables: str) -> list[Outcome]:
        outcomes = self.run(world_size, *options, **variables)
        assert [o.code for o in outcomes] == [0] * world_size, [o.stderr for o in outcomes]
        return outcomes


@pytest.fixture
def data(tmp_path: Path) -> Path:
    return write_data(tmp_path / "my data")


@pytest.fixture
def launcher(data: Path) -> Iterator[Launcher]:
    with ExitStack() as cleanup:
        yield Launcher(cleanup, data)


def run_alone(*options: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [PROGRAM, *options], env=variables, capture_output=True, text=True, timeout=PATIENCE
    )


@pytest.mark.parametrize("world_size", [2, 3])
@pytest.mark.parametrize(("optimizer", "lr"), [("sgd", "0.05"), ("adamw", "0.0002")])
def test_ranks_learn_what_one_rank_learns_on_the_joined_batch(
    launcher: Launcher, world_size: int, optimizer: str, lr: str
) -> None:
    options = ["--epochs", "4", "--optimizer", optimizer, "--lr", lr, "--batch-size"]
    [alone] = launcher.train(1, *options, "24")
    losses = alone.epoch_metric("loss")
    assert losses[-1] < 0.9 * losses[0]

    for outcome in launcher.train(world_size, *options, str(24 // world_size)):
        assert outcome.epoch_metric("loss") == pytest.approx(losses, rel=1e-4)
        assert outcome.epoch_metric("accuracy") == alone.epoch_metric("accuracy")


def test_ranks_learn_what_python_learns(launcher: Launcher) -> None:
    import torch  # Takes seconds, so only this test pays for it.
    from torch import nn

    # One step an epoch makes the order of the samples irrelevant.
    outcome, _ = launcher.train(2, "--epochs", "4", "--batch-size", "64", "--seed", "5")

    images, labels = map(torch.from_numpy, make_split(TRAIN_SAMPLES, 1))
    test_images, test_labels = map(torch.from_numpy, make_split(TEST_SAMPLES, 2))
    deviation, mean = torch.std_mean(images.float(), correction=0)
    torch.manual_seed(5)
    layers = [nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10)]
    model = nn.Sequential(nn.Flatten(), *layers)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.001)
    losses, accuracies = [], []
    for _ in range(4):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model((images - mean) / deviation), labels.long())
        loss.backward()
        optimizer.step()
        guesses = model((test_images - mean) / deviation).argmax(dim=1)
        losses.append(loss.item())
        accuracies.append((guesses == test_labels).sum().item() / TEST_SAMPLES)

    assert outcome.epoch_metric("loss") == pytest.approx(losses, rel=1e-4)
    assert outcome.epoch_metric("accuracy") == accuracies


def test_every_rank_reports_and_rank_0_prints(launcher: Launcher) -> None:
    outcomes = launcher.train(2, "--batch-size", "12", MUSTER_DEVICE="cpu")

    for rank, outcome in enumerate(outcomes):
        for report in outcome.reports:
            assert set(report) == {"v", "rank", "step", "metrics"}
            assert (report["v"], report["rank"]) == (1, rank)
            assert set(report["metrics"]) - {"accuracy"} == {"loss", "samplesPerSecond"}
            assert report["metrics"]["samplesPerSecond"] > 0
        steps = [report["step"] for report in outcome.reports]
        assert steps == sorted(steps)
        assert steps[0] == 1
        assert [r["step"] for r in outcome.reports if "accuracy" in r["metrics"]] == [5, 10]
        assert "accuracy" in outcome.reports[-1]["metrics"]

    names = ["loss", "accuracy", "samplesPerSecond"]
    epochs = zip(*map(outcomes[0].epoch_metric, names), strict=True)
    assert outcomes[0].stdout.splitlines() == [
        f"epoch {epoch}/2 step={5 * epoch} loss={loss:.4f} accuracy={accuracy:.4f} "
        f"samplesPerSecond={speed:.0f}"
        for epoch, (loss, accuracy, speed) in enumerate(epochs, start=1)
    ]
    assert outcomes[1].stdout == ""


def test_reports_to_a_socket_with_a_path(
    launcher: Launcher, tmp_path_factory: pytest.TempPathFactory
) -> None:
    [outcome] = launcher.train(1, MUSTER_AGENT=str(tmp_path_factory.mktemp("agent") / "socket"))
    assert outcome.reports[-1]["step"] == 4


def test_trains_with_no_launcher_and_an_absent_agent(data: Path) -> None:
    result = run_alone("--data", data, MUSTER_AGENT=str(data / "absent"))
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines()[-1].startswith("epoch 2/2 step=4 ")


def test_rank_0_says_that_it_leaves_a_gpu_unused(launcher: Launcher) -> None:
    first, second = launcher.train(2, MUSTER_DEVICE="cuda:0")
    notice = "muster-train has no GPU support: training on the CPU, not on cuda:0"
    assert first.stdout.splitlines()[0] == notice
    assert second.stdout == ""


@pytest.mark.parametrize("address", ["localhost", "127.0.1.1", "::1"])
def test_joins_by_name_or_address(launcher: Launcher, address: str) -> None:
    if address == "::1":
        try:
            socket.create_server((address, 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("this host has no IPv6 loopback")
    for outcome in launcher.train(2, MASTER_ADDR=address):
        assert outcome.reports[-1]["step"] == 2


def test_runs_under_torchrun(launcher: Launcher) -> None:
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    master = ["--master-addr=127.0.0.1", f"--master-port={launcher.port}"]
    result = subprocess.run(
        [*command, *master, PROGRAM, "--data", launcher.data],
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines()[-1].startswith("epoch 2/2 step=2 ")


@pytest.mark.parametrize(("world_size", "dead"), [(2, 0), (4, 2)])
def test_every_survivor_names_the_dead_rank(launcher: Launcher, world_size: int, dead: int) -> None:
    ranks = [launcher.start(r, world_size, "--epochs", "1000000") for r in range(world_size)]
    victim = ranks.pop(dead)
    next(victim.reports())
    victim.process.kill()

    for rank in ranks:
        outcome = rank.finish()
        assert outcome.code == 1
        assert re.fullmatch(
            rf"muster-train: Connection closed by peer \(rank {dead}\) during "
            r"(all_reduce|broadcast); look at that rank's output for the cause",
            outcome.stderr.splitlines()[-1],
        )


def test_a_loss_that_is_not_finite_stops_all_ranks_at_one_step(launcher: Launcher) -> None:
    for outcome in launcher.run(3, "--batch-size", "8", "--optimizer", "sgd", "--lr", "1e30"):
        assert outcome.code == 1
        assert outcome.stderr.splitlines()[-1] == (
            "muster-train: the loss is not finite at step 2; try a lower learning rate"
        )


def test_a_rank_with_other_data_says_so(launcher: Launcher, tmp_path: Path) -> None:
    other = write_data(tmp_path / "other", train_samples=50)
    ranks = [launcher.start(0, 2), launcher.start(1, 2, "--data", str(other))]
    first, second = (rank.finish() for rank in ranks)

    assert (first.code, second.code) == (1, 1)
    assert "Connection closed by peer (rank 1)" in first.stderr
    assert second.stderr.splitlines()[-1] == (
        f"muster-train: {other}: 50 training and 101 test samples, but rank 0 has 97 and 101; "
        "put the same files on every node"
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            None,
            "no such file, with or without .gz; name a folder that holds MNIST's four IDX files",
        ),
        (
            idx(np.zeros(TEST_SAMPLES, np.uint8))[:-1],
            "truncated after 100 of 101 bytes of data; download or copy it again",
        ),
        (
            idx(np.zeros(5, np.uint8)),
            "5 labels for the 101 images of t10k-images-idx3-ubyte.gz; "
            "take both files from the same data set",
        ),
    ],
    ids=["missing", "truncated", "mismatched"],
)
def test_bad_data_fails_without_waiting_for_other_ranks(
    launcher: Launcher, content: bytes | None, message: str
) -> None:
    file = launcher.data / "t10k-labels-idx1-ubyte"
    file.unlink()
    if content is not None:
        file.write_bytes(content)
    outcome = launcher.start(1, 2).finish()
    assert (outcome.code, outcome.stderr) == (1, f"muster-train: {file}: {message}\n")


def test_help_exits_0_and_bad_usage_2() -> None:
    helped = run_alone("--help")
    assert helped.returncode == 0
    assert helped.stdout.startswith("usage: muster-train --data DIR")

    refused = run_alone("--epochs", "1")
    assert refused.returncode == 2
    assert refused.stderr == "muster-train: --data is required; see muster-train --help\n"
