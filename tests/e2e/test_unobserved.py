"""What muster cannot see it says at once, and it draws no conclusion from the gap."""

import re
import sys

import pytest
from harness import Muster
from harness.doctor import examine
from harness.emulated_gpu import emulate_gpus

PYTHON = [sys.executable, "train.py"]
EMPTY_RECORDER = """import torch._C._distributed_c10d as private
private._dump_fr_trace_json = private._dump_nccl_trace_json = lambda *_, **__: b"{}"
"""
NO_RECORDER = "import torch._C._distributed_c10d as private\ndel private._dump_fr_trace_json\n"
SILENT_HOOKS = "dist.ProcessGroup.register_pre_hook = lambda *_: None\n"
OTHER_HOOKS = """register = dist.ProcessGroup.register_pre_hook
dist.ProcessGroup.register_pre_hook = lambda it, id, hook: register(it, id, lambda _: hook(None))
"""
# Rank 1 is stuck at line 100, and rank 0 waits for it.
STALLS = """import os, time, torch, torch.distributed as dist
{hiding}
rank, device = int(os.environ["RANK"]), torch.device(os.environ["MUSTER_DEVICE"])
dist.init_process_group(os.environ["MUSTER_DIST_BACKEND"])
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 2).to(device))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(110):
    while step == 105 and rank == 1 and not os.path.exists("go"):
        time.sleep(0.05)
    loss = model(torch.ones(4, 8).to(device)).sum()
    loss.backward()
    optimizer.step()
    loss.item()
dist.destroy_process_group()
"""


def warnings_of(status, reason):
    return [it for it in status.get("warnings", []) if it["reason"] == reason]


@pytest.mark.parametrize(
    ("hiding", "on_gpus", "cause"),
    [
        (EMPTY_RECORDER, True, "does not show the calls on nccl2"),
        (EMPTY_RECORDER, False, "does not show the calls on gloo"),
        (NO_RECORDER, False, "does not show the calls on gloo"),
        ("os.environ['TORCH_FR_BUFFER_SIZE'] = '0'", True, "TORCH_FR_BUFFER_SIZE=0"),
        (SILENT_HOOKS, True, "do not announce"),
        # A hook that fails announces nothing either, and a rank may say that first.
        (OTHER_HOOKS, False, "the probe met an error|do not announce"),
    ],
    ids=["empty-nccl", "empty-gloo", "missing", "turned-off", "silent-hooks", "other-hooks"],
)
def test_a_stall_in_the_dark_blames_no_victim_and_no_network(
    muster: Muster, hiding, on_gpus, cause
):
    muster.write("train.py", STALLS.format(hiding=hiding))
    if on_gpus:
        emulate_gpus(muster)
    file = muster.job_file(command=PYTHON, ranksPerNode=2, failurePolicy={"stallWarning": "2s"})
    started = muster.start("run", file)

    def stalls(status):
        held = [it for it in warnings_of(status, "RankStalled") if not it["over"]]
        return held if status.get("step", 0) >= 105 else []

    status = muster.wait_for_status(started.id, stalls)
    assert re.search(cause, warnings_of(status, "Unobserved")[0]["message"])
    for stall in stalls(status):
        assert stall.get("culprits", []) in ([], [1])
        assert "cannot see" in stall["hint"]
    assert re.search(cause, muster("why", started.id).out)
    muster.write("go", "")
    started.finish()
    reasons = {it["reason"] for it in muster.status(started.id)["warnings"]}
    assert reasons == {"Unobserved", "RankStalled"}


def test_even_the_shortest_job_is_told(muster: Muster):
    script = "import torch.distributed as dist\ndist.init_process_group('gloo')\ndist.barrier()\n"
    muster.write("train.py", EMPTY_RECORDER + script)
    assert "warning (Unobserved)" in muster.run(command=PYTHON).err
    muster.write("train.py", script)
    assert "Unobserved" not in muster.run(command=PYTHON).err


def test_a_pytorch_in_a_python_with_no_probe(muster: Muster):
    script = "import os, time, torch\nwhile not os.path.exists('go'): time.sleep(0.05)\n"
    muster.write("train.py", script)
    started = muster.start("run", "--", "bash", "-c", "PYTHONPATH=. python train.py; true")
    started.wait_for_text(r"warning \(Unobserved\): muster cannot see into rank 0")
    muster.write("go", "")
    started.finish()


def test_doctor_says_so(muster: Muster):
    found = examine(muster.with_env(TORCH_FR_BUFFER_SIZE=0))
    assert (found["probe"]["health"], found["all-reduce"]["health"]) == ("warning", "ok")
    assert "TORCH_FR_BUFFER_SIZE=0" in found["probe"]["what"]
