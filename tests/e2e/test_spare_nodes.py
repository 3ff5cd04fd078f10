"""Spares and changing sizes, rehearsed on one machine."""

import psutil
import pytest
from harness import Document, Muster
from harness.nodes import ECC_ERROR, SAYS_ITS_WORLD, sizes
from harness.warm import wait_for_standbys

SAYS_HOW_IT_STARTED = """import os, time
was_standby = b"MUSTER_PROBE_STANDBY" in open("/proc/self/environ", "rb").read()
print(was_standby, *(os.environ[name] for name in ("MUSTER_ATTEMPT", "RANK", "GROUP_RANK")))
while os.environ["MUSTER_ATTEMPT"] == "1":
    time.sleep(0.1)
"""


def above(status: Document, rank: int, levels: int) -> psutil.Process:
    """1 for the rank's agent, and 2 for its watchdog."""
    return psutil.Process(status["ranks"][rank]["pid"]).parents()[levels - 1]


@pytest.mark.parametrize("levels", [1, 2], ids=["agent", "watchdog"])
def test_a_spare_takes_over_without_spending_a_restart(muster: Muster, levels: int):
    job = muster.submit(shell=SAYS_ITS_WORLD, nodes=2, spareNodes=1)
    muster.wait_for_log(job, "attempt 1", 2)
    above(muster.status(job), 1, levels).kill()
    muster("wait", job)
    status = muster.status(job)
    assert sizes(status) == [(1, 2), (1, 2)]
    assert status["attempts"][0]["verdict"]["reason"] == "NodeLost"
    assert "[rank 1] attempt 2: 1 of 2" in muster("logs", job).out


def test_torchruns_range_goes_on_smaller(muster: Muster):
    flags = ["--nnodes", "2:3", "--nproc-per-node", "2", "--no-python"]
    run = muster.start("run", *flags, "sh", "-c", SAYS_ITS_WORLD)
    muster.wait_for_log(run.id, "attempt 1", 6)
    above(muster.status(run.id), 2, 1).kill()
    result = run.finish()
    assert [result.lines_of(rank)[-1] for rank in range(4)] == [
        f"attempt 2: {rank} of 4" for rank in range(4)
    ]
    assert sizes(muster.status(run.id)) == [(1, 3), (1, 2)]
    assert "attempt 2, on 2 nodes" in muster("why", run.id).out


def test_a_spares_standbys_take_whichever_place_is_free(muster: Muster):
    muster.write("train.py", SAYS_HOW_IT_STARTED)
    spec = {"nodes": 3, "spareNodes": 1, "failurePolicy": {"warmRestart": True}}
    job = muster.submit(command=["python", "train.py"], **spec)
    wait_for_standbys(muster, 4)
    above(muster.status(job), 1, 1).kill()
    muster("wait", job)
    assert "[rank 1] True 2 1 1" in muster("logs", job).out
    assert muster.status(job)["attempts"][1]["warm"]


def test_a_rehearsal_excludes_no_machine(muster: Muster):
    shell = f'[ "$MUSTER_ATTEMPT$RANK" != 11 ] || {{ {ECC_ERROR}; }}'
    status = muster.status(muster.run(shell=shell, nodes=2, spareNodes=1).id)
    assert status["attempts"][0]["verdict"]["reason"] == "HardwareFault"
    assert muster("nodes").err == "No node is avoided.\n"
    assert "is not avoided" in muster("nodes", "--forget", "node7", code=None).err


@pytest.mark.parametrize(
    ("spec", "words"),
    [({"minNodes": 3, "nodes": 2}, "more than `nodes`"), ({"spareNodes": 1}, "first node")],
)
def test_sizes_that_cannot_work_are_refused(muster: Muster, spec: Document, words: str):
    assert words in muster.run(shell="true", code=2, **spec).err
