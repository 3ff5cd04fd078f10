"""Ray Train's workers, under a job of one rank, have Ray's numbers."""

import json
import os
import sys
import tempfile

import pytest
from harness import Muster
from harness.network import OFFLINE
from harness.pythons import PROGRAMS

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.geteuid() != 0, reason="a network namespace needs root"),
]

SCRIPT = """import os, threading
import ray, torch, torch.distributed as dist
from ray.train import RunConfig, ScalingConfig
from ray.train.torch import TorchTrainer
def train():
    dist.barrier()
    if dist.get_rank() == 1:
        {}
    dist.all_reduce(torch.ones(1))
ray.init(num_cpus=3, include_dashboard=False, object_store_memory=100 << 20)
scaling, run = ScalingConfig(num_workers=2), RunConfig(storage_path=os.path.abspath("results"))
TorchTrainer(train, scaling_config=scaling, run_config=run).fit()
"""


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("threading.Event().wait()", "RankStalled"), ("raise ValueError('bad')", "RankFailed")],
)
def test_the_worker_at_fault_is_named(muster: Muster, fault, reason):
    ray = PROGRAMS / "ray/lib/python{}.{}/site-packages".format(*sys.version_info)
    if not ray.exists():
        pytest.skip("`make test-full` installs Ray")
    muster.write("train.py", SCRIPT.format(fault))
    with tempfile.TemporaryDirectory(dir="/tmp") as short:  # Ray's sockets go there.
        env = {"PYTHONPATH": str(ray), "RAY_USAGE_STATS_ENABLED": "0", "RAY_TMPDIR": short}
        policy = {"stallWarning": "5s", "stallTimeout": "25s"}
        file = muster.job_file(command=["python", "train.py"], env=env, failurePolicy=policy)
        muster.execute([*OFFLINE, muster.program, "run", file, "--status-file", "status.json"], 1)
    verdict = json.loads((muster.folder / "status.json").read_text())["status"]["verdict"]
    assert (verdict["reason"], verdict["culprits"]) == (reason, [1])
    assert verdict["location"] == "train.py:8 in train"
