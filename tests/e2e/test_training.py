"""Real training, with PyTorch and its frameworks unchanged."""

import json
import re
from pathlib import Path

import pytest
from harness import BIN, ROOT, Muster, Server, wait_until

EXAMPLES = ROOT / "examples"

# The culprit lingers, so that its victim is the first to exit.
LOSES_A_PEER = """import atexit, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
dist.barrier()
if dist.get_rank() == 1:
    atexit.register(lambda: (dist.destroy_process_group(), time.sleep(600)))
    raise ValueError("bad batch")
dist.all_reduce(torch.ones(1))
"""


@pytest.mark.parametrize(
    ("command", "spec"),
    [
        ("python ddp.py", {"ranksPerNode": 2}),
        ("python lightning_ddp.py", {"ranksPerNode": 2}),
        ("python accelerate_ddp.py", {"ranksPerNode": 2}),
        ("torchrun ddp.py", {"launch": "node", "nodes": 2}),
        ("python lightning_ddp.py --strategy ddp_spawn", {"launch": "node", "ranksPerNode": 2}),
        ("python accelerate_ddp.py", {"ranksPerNode": 2, "probe": False}),
        ("python accelerate_ddp.py", {"ranksPerNode": 2, "env": {"ACCELERATE_USE_CPU": "false"}}),
        ("python -m torch.distributed.run --nproc-per-node 2 ddp.py", {}),
        ("accelerate launch --cpu --num_processes 2 accelerate_ddp.py", {}),
        ("accelerate launch accelerate_ddp.py", {"nodes": 2}),
    ],
    ids=[
        "ddp",
        "lightning",
        "accelerate",
        "torchrun",
        "ddp_spawn",
        "accelerate-with-no-probe",
        "accelerate-by-the-probe",
        "torch.distributed.run",
        "accelerate-launch",
        "accelerate-launch-on-two-nodes",
    ],
)
def test_two_ranks_train_to_the_same_weights(muster: Muster, command: str, spec: dict):
    words = [str(EXAMPLES / word) if word.endswith(".py") else word for word in command.split()]
    result = muster.run(command=words, **spec)
    weights = dict(re.findall(r"rank (\d) of 2: weights=(\S+)", result.out))
    assert weights.keys() == {"0", "1"}, result.out
    assert weights["0"] == weights["1"]
    assert muster.status(result.id)["warnings"] == []


def test_the_rank_that_raised_is_blamed_and_not_its_gloo_victim(muster: Muster):
    muster.write("train.py", LOSES_A_PEER)
    result = muster.run(command=["python", "train.py"], nodes=2, code=1)
    status = muster.status(result.id)
    assert status["ranks"][0]["exitCode"] == 1
    assert re.search("Connection (closed|reset) by peer", "".join(result.lines_of(0)))
    assert status["verdict"]["culprits"] == [1]
    assert status["verdict"]["location"].startswith("train.py:6")
    assert "ValueError: bad batch" in status["verdict"]["message"]


@pytest.mark.skipif(not (BIN / "muster-train").exists(), reason="built with RUNTIME=off")
@pytest.mark.skipif(
    not Path("/usr/share/datasets/fashion-mnist").exists(),
    reason="dataset-fashion-mnist is not installed",
)
def test_fashion_mnist_learns_while_curl_shows_its_step_rising(muster: Muster, server: Server):
    curl = ["curl", "--silent", "--fail", "--header", f"Authorization: Bearer {server.token}"]
    example = f"@{EXAMPLES / 'fashion-mnist.yaml'}"
    posted = muster.execute([*curl, "--data-binary", example, f"{server.url}/v1/jobs"])
    url = f"{server.url}/v1/jobs/{json.loads(posted.out)['status']['id']}"
    steps = []

    def ended() -> dict | None:
        status = json.loads(muster.execute([*curl, url]).out)["status"]
        if status["phase"] == "Running" and "step" in status:
            steps.append(status["step"])
        return status if "completionTime" in status else None

    status = wait_until(ended, "the training to end", patience=600)
    assert status["phase"] == "Succeeded", status
    assert status["metrics"]["accuracy"] >= 0.85
    assert status["metrics"].keys() >= {"loss", "samplesPerSecond"}
    assert len(status["ranks"]) == 2
    assert steps == sorted(steps)
    assert len(set(steps)) >= 3
