"""A verdict shows a rank's DataLoader worker, its other threads and its native frames."""

import pytest
from harness import Muster

# Rank 1 waits for a lock that its other thread holds.
LOCKED = """import threading, time, torch.distributed as dist
dist.init_process_group("gloo")
lock = threading.Lock()
def upload():
    time.sleep(600)
if dist.get_rank() == 1:
    lock.acquire()
    threading.Thread(target=upload, name="uploader", daemon=True).start()
    lock.acquire()
dist.barrier()
"""
STUCK_WORKER = """import threading, torch, torch.distributed as dist
dist.init_process_group("gloo")
class Samples(torch.utils.data.Dataset):
    def __getitem__(self, index):
        threading.Event().wait()
if dist.get_rank() == 1:
    list(torch.utils.data.DataLoader(Samples(), sampler=[0], num_workers=2))
dist.barrier()
"""


def verdict_on(muster: Muster, script: str):
    muster.write("train.py", script)
    spec = {"command": ["python", "train.py"], "ranksPerNode": 2}
    job = muster.run(**spec, failurePolicy={"stallTimeout": "12s"}, code=1).id
    verdict = muster.status(job)["verdict"]
    return verdict, {it["title"]: "\n".join(it.get("lines", [])) for it in verdict["evidence"]}


def test_other_threads_and_native_frames(muster: Muster):
    verdict, evidence = verdict_on(muster, LOCKED)
    assert verdict["location"] == "train.py:9 in <module>"
    assert evidence["Thread uploader of rank 1"] == "train.py:5 in upload: time.sleep(600)"
    assert "lock" in evidence["Native frames under the line of rank 1"]


@pytest.mark.slow
def test_a_workers_line_needs_no_ptrace(muster: Muster):
    refusing = "#!/bin/sh\necho 'Permission Denied: Try running again' >&2; exit 1\n"
    folder = muster.write("bin/py-spy", refusing, 0o755).parent
    verdict, evidence = verdict_on(
        muster.with_env(PATH=f"{folder}:{muster.env['PATH']}"), STUCK_WORKER
    )
    assert verdict["location"] == "train.py:5 in __getitem__, for train.py:7 in <module>"
    assert "ptrace" in evidence["Native frames are missing from the stacks of rank 1"]
