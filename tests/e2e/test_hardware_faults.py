"""Verdicts for errors that are injected into the emulated GPU."""

import socket
import sys

import pytest
from harness import Muster
from harness.emulated_gpu import ABORT_AT_ONCE, on_emulated_gpus

SCRIPT = """
import ctypes, os, sys
import torch
import torch.distributed as dist

torch.cuda.set_device(os.environ["MUSTER_DEVICE"])
dist.init_process_group("nccl")
total = torch.tensor([1]).cuda()
for step in range(6):
    if step == 3 and dist.get_rank() == 1:
        ctypes.CDLL(None).emulated_gpu_inject(sys.argv[1].encode())
    dist.all_reduce(total)
    total.item()
"""
HOST = socket.gethostname()


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow, id=values[0])


@pytest.mark.parametrize(
    ("fault", "reason", "words"),
    [
        pytest.param("ecc", "HardwareFault", ["ECC error on GPU 3", f" of {HOST}:"], id="ecc"),
        slow("nvlink", "HardwareFault", ["NVLink error on GPU 3"]),
        slow("infiniband", "HardwareFault", [f"on adapter mlx5_1 of {HOST}"]),
        slow("infiniband-device", "HardwareFault", [f"on adapter mlx5_1 of {HOST}"]),
        slow("infiniband-retry", "HardwareFault", ["the link from adapter mlx5_1", "192.0.2.2"]),
        slow("nccl-memory", "OutOfMemory", ["Cuda failure 2 'out of memory'"]),
        slow("illegal-address", None, ["CUDA_LAUNCH_BLOCKING"]),
        slow("launch-failure", None, ["Look for Xid"]),
    ],
)
def test_the_rank_with_the_error_is_blamed(muster: Muster, fault, reason, words):
    muster.write("train.py", SCRIPT)
    user = muster.with_env(CUDA_VISIBLE_DEVICES="2,3", **ABORT_AT_ONCE)
    job = user.job_file(command=["python", "train.py", fault], ranksPerNode=2)
    result = user.execute([*on_emulated_gpus(sys.executable), user.program, "run", job], code=1)
    verdict = user.status(result.id)["verdict"]
    # A sticky error ends a rank by its exception or by the watchdog, whichever is first.
    assert verdict["reason"] in ([reason] if reason else ["RankFailed", "RankKilled"]), result.err
    assert verdict["culprits"] == [1]
    assert [word for word in words if word not in verdict["message"] + verdict["hint"]] == []
