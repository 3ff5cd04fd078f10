"""The kernel's doings, made for real in cgroups and a mount namespace of the test's own."""

import os
import uuid
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Muster, wait_until

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="cgroups and mounts need root")

HOG = """import os, time
hoard = []
while os.environ["RANK"] == "1":
    hoard.append(b"x" * (10 << 20))
time.sleep(600)
"""
FILLS_SHM = {
    "DataLoader": """import torch
for batch in torch.utils.data.DataLoader(torch.ones(4, 1 << 21), num_workers=1, timeout=20):
    pass
""",
    "mmap": """import mmap
with open("/dev/shm/cache", "w+b") as file:
    file.truncate(8 << 20)
    mmap.mmap(file.fileno(), 0).write(bytes(8 << 20))
""",
}


def new_cgroup(controller: str) -> Iterator[Path]:
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    own = [line.split(":")[2] for line in lines if f":{controller}:" in line]
    if not own:
        pytest.skip("it needs cgroup v1")
    group = Path(f"/sys/fs/cgroup/{controller}{own[0]}", f"muster-{uuid.uuid4().hex}")
    group.mkdir()
    yield group
    if controller == "freezer":
        (group / "freezer.state").write_text("THAWED")
    wait_until(lambda: not (group / "cgroup.procs").read_text(), "the cgroup to empty")
    group.rmdir()


@pytest.fixture
def memory() -> Iterator[Path]:
    yield from new_cgroup("memory")


@pytest.fixture
def freezer(muster: Muster) -> Iterator[Path]:
    yield from new_cgroup("freezer")


def test_a_kill_for_memory_names_the_limit(muster: Muster, memory: Path):
    (memory / "memory.limit_in_bytes").write_text(str(200 << 20))
    (memory / "memory.swappiness").write_text("0")
    muster.write("train.py", HOG)
    job = muster.job_file(shell="python train.py; exit", ranksPerNode=2)
    script = f'echo $$ >{memory}/cgroup.procs; exec "$@"'
    result = muster.execute(["sh", "-c", script, "-", muster.program, "run", job], code=1)
    verdict = muster.status(result.id)["verdict"]
    assert (verdict["reason"], verdict["culprits"]) == ("OutOfMemory", [1])
    assert "its cgroup may use 200 MiB" in verdict["message"]


@pytest.mark.parametrize("way", FILLS_SHM)
def test_a_full_dev_shm_is_named(muster: Muster, way: str):
    muster.write("train.py", FILLS_SHM[way])
    job = muster.job_file(command=["python", "train.py"])
    script = 'mount -t tmpfs -o size=4m shm /dev/shm && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", script, "-", muster.program, "run", job]
    verdict = muster.status(muster.execute(command, code=1).id)["verdict"]
    assert verdict["reason"] == "OutOfMemory"
    assert "/dev/shm was full" in verdict["message"]
    assert "of 4 MiB" in verdict["message"]


def test_a_rank_in_state_d_is_named_and_not_waited_for(muster: Muster, freezer: Path):
    policy = {"stallWarning": "1s", "gracePeriod": "1s"}
    job = muster.submit(command=["sleep", "600"], ranksPerNode=2, failurePolicy=policy)
    pid = muster.wait_for_phase(job, "Running")["ranks"][1]["pid"]
    (freezer / "cgroup.procs").write_text(str(pid))
    (freezer / "freezer.state").write_text("FROZEN")
    (stall,) = muster.wait_for_status(job, lambda status: status["warnings"])["warnings"]
    assert (stall["culprits"], "state D" in stall["message"]) == ([1], True)
    muster("cancel", job)
    muster("wait", job, code=130)
    assert f"SIGKILL did not end sleep 600 (pid {pid}, in state D)" in muster("why", job).out
