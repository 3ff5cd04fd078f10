"""A whole job is frozen and goes on, with no signal to tell of it, as under `docker pause`."""

import ctypes
import os
import time
from collections.abc import Iterable

import psutil
import pytest
from harness import Muster, wait_until
from harness.scripts import until_exists

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="ptrace may need root")

SEIZE, INTERRUPT, DETACH, ALL_CHILDREN = 0x4206, 0x4207, 17, 0x40000000
SHORT = 3


def freeze(processes: Iterable[psutil.Process]) -> None:
    """For longer than a time-out of SHORT seconds."""
    ptrace = ctypes.CDLL(None).ptrace
    threads = []
    for process in processes:
        threads += [it.id for it in process.threads() if ptrace(SEIZE, it.id, 0, 0) == 0]
    for thread in threads:
        ptrace(INTERRUPT, thread, 0, 0)
        os.waitpid(thread, ALL_CHILDREN)
    time.sleep(SHORT + 1)
    for thread in threads:
        ptrace(DETACH, thread, 0, 0)


def start(muster: Muster, **spec) -> str:
    """Returns when its shell or its setup waits to read from the pipe `gate`."""
    os.mkfifo(muster.folder / "gate")
    job = muster.submit(**spec)
    wait_until((muster.folder / "up").exists, "it to come up")
    return job


WAITS = ": >up; read -r _ <gate"


@pytest.mark.parametrize(
    "spec",
    [
        {"shell": WAITS, "failurePolicy": {"nodeTimeout": f"{SHORT}s"}},
        {"shell": WAITS, "timeLimit": f"{SHORT}s"},
        {"setup": WAITS, "shell": "true", "failurePolicy": {"startTimeout": f"{SHORT}s"}},
    ],
    ids=["nodeTimeout", "timeLimit", "startTimeout"],
)
def test_no_deadline_passes(muster: Muster, spec: dict):
    job = start(muster, **spec)
    freeze(muster.marker.processes())
    with (muster.folder / "gate").open("r+b", buffering=0) as gate:
        gate.write(b"\n")
        muster("wait", job)
    assert muster.status(job)["timeSpent"]["queuedSeconds"] >= SHORT


def test_a_grace_period_does_not_pass(muster: Muster):
    shell = (
        f"trap '{WAITS}; sleep 0.5; : >saved; exit' TERM; echo ready; {until_exists('never')} || :"
    )
    os.mkfifo(muster.folder / "gate")
    job = muster.submit(shell=shell, failurePolicy={"gracePeriod": f"{SHORT}s"})
    muster.wait_for_log(job, "ready")
    leader = muster.marker.the_one_running("lead")
    leader.terminate()
    wait_until((muster.folder / "up").exists, "its handler")
    freeze([leader, *leader.children(recursive=True)])
    with (muster.folder / "gate").open("r+b", buffering=0) as gate:
        gate.write(b"\n")
        muster("wait", job, code=130)
    assert (muster.folder / "saved").exists()


@pytest.mark.parametrize("part", [0, 2], ids=["agent", "leader"])
def test_one_part_alone_is_still_given_up(muster: Muster, part: int):
    job = start(muster, shell=WAITS, failurePolicy={"nodeTimeout": "2s"})
    rank = psutil.Process(muster.wait_for_phase(job, "Running")["ranks"][0]["pid"])
    frozen = rank.parents()[part]
    # A tracer must let go of what is killed meanwhile, so it is a process of its own.
    if (tracer := os.fork()) == 0:
        freeze([frozen])
        os._exit(0)
    os.waitpid(tracer, 0)
    muster("wait", job, code=1)
    assert muster.status(job)["verdict"]["reason"] == "NodeLost"
