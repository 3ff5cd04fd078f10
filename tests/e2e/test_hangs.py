"""Hangs that muster names, and does not end."""

import pytest
from harness import Muster

PYTHON = ["python", "train.py"]
MISMATCH = """import torch, torch.distributed as dist
dist.init_process_group("gloo")
try:
    dist.barrier() if dist.get_rank() == 0 else dist.all_reduce(torch.ones(1))
except {}:
    pass
"""
STALL = """import os, time, torch.distributed as dist
dist.init_process_group("gloo")
while dist.get_rank() == 1 and not os.path.exists("go"): time.sleep(0.05)
dist.barrier()
"""


def test_on_hang_warn_makes_a_proof_a_warning(muster: Muster):
    muster.write("train.py", MISMATCH.format("KeyError"))
    policy = {"onHang": "warn", "stallWarning": "1s", "stallTimeout": "2s"}
    job = muster.submit(command=PYTHON, ranksPerNode=2, failurePolicy=policy)

    def has_outlasted_the_time_out(status):
        is_named = any(it["reason"] == "CollectiveMismatch" for it in status.get("warnings", []))
        return is_named and status["timeSpent"].get("stalledSeconds", 0) > 4

    status = muster.wait_for_status(job, has_outlasted_the_time_out)
    assert status["phase"] == "Running"
    assert "since `onHang` is warn" in muster("why", job).out
    muster("cancel", job)


def test_on_hang_warn_lets_a_stall_outlast_its_time_out(muster: Muster):
    muster.write("train.py", STALL)
    policy = {"onHang": "warn", "stallWarning": "1s", "stallTimeout": "2s"}
    job = muster.submit(command=PYTHON, ranksPerNode=2, failurePolicy=policy)
    muster.wait_for_status(job, lambda status: "`onHang` is warn" in str(status.get("warnings")))
    muster.write("go", "")
    muster("wait", job)


@pytest.mark.parametrize(
    ("launcher", "caught", "why"),
    [
        (["python"], "RuntimeError", r"rank 0 may catch the error \(train.py:5\)"),
        (["torchrun", "--max-restarts=1"], "KeyError", "torchrun may restart its ranks"),
    ],
)
def test_a_hang_with_a_way_out_is_named_with_that(muster: Muster, launcher, caught, why):
    muster.write("train.py", MISMATCH.format(caught))
    policy = {"stallWarning": "3s"}
    file = muster.job_file(command=[*launcher, "train.py"], ranksPerNode=2, failurePolicy=policy)
    started = muster.start("run", file)
    started.wait_for_text(rf"\(RankStalled\): Rank 0 called barrier .* since {why}")
    muster("cancel", started.id)
    started.finish(None)
    assert muster.status(started.id)["phase"] == "Cancelled"
