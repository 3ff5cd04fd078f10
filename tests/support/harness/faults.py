"""One script with three faults, whose verdicts must be the same on every backend."""

from harness.muster import Document

SCRIPT = """import sys, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
fault = sys.argv[1] if dist.get_rank() == 1 else None
if fault == "crash":
    raise ValueError("bad shard")
if fault == "mismatch":
    dist.barrier()
if fault == "stall":
    time.sleep(3600)
dist.all_reduce(torch.ones(4))
"""
# The reason, the culprits, and what the verdict says of rank 1's line. Two ranks make no majority.
VERDICTS = {
    "crash": ("RankFailed", [1], "train.py:5 in <module>"),
    "mismatch": ("CollectiveMismatch", [0, 1], "rank 1 called barrier (train.py:7)"),
    "stall": ("RankStalled", [1], "train.py:9 in <module>"),
}


def spec_with(fault: str) -> Document:
    # Only a stall may time out, and not before both ranks have imported PyTorch.
    policy = {"stallWarning": "2s", "stallTimeout": "12s"} if fault == "stall" else {}
    return {"command": ["python", "train.py", fault], "nodes": 2, "failurePolicy": policy}


def check(fault: str, verdict: Document, why: str) -> None:
    reason, culprits, line = VERDICTS[fault]
    assert (verdict["reason"], verdict["culprits"]) == (reason, culprits), verdict
    assert line in f"{verdict['location']} {verdict['message']}"
    assert verdict["source"] in SCRIPT
    assert verdict["message"] in why
    assert "| train.py:10 in <module>: dist.all_reduce(torch.ones(4))" in why
