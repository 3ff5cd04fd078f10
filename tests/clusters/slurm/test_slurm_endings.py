"""Each way in which a job ends for good, as muster and as Slurm record it."""

from pathlib import Path

import pytest
from harness import Document, Muster, wait_until
from harness.scripts import ON_TERM, on_rank
from harness.slurm import Cluster, finish, printed

TO_CANCEL = "PartitionName=spot Nodes=ALL PriorityTier=1 PreemptMode=CANCEL"


def start(user: Muster, shell: str, **spec) -> Document:
    job = user.submit(shell=shell, nodes=2, **{"failurePolicy": {"maxRestarts": 1}} | spec)
    user.wait_for_log(job, "] up", 2)
    return user.status(job)


def assert_stopped(status: Document, message: str) -> None:
    assert status["message"] == message
    assert [rank["phase"] for rank in status["ranks"]] == ["Stopped"] * 2
    assert (status["restarts"], len(status["attempts"])) == (0, 1)
    assert (Path(status["dir"]) / "slurm.log").read_text().count(message) == 1


@pytest.mark.slow  # Slurm's shortest limit is a minute, and it looks twice a minute.
def test_the_time_limit_is_slurms_to_enforce(cluster: Cluster, user: Muster):
    jobs = [start(user, shell, timeLimit="1m")["id"] for shell in ON_TERM.values()]
    for job in jobs:
        status = finish(user, job, 1)
        assert status["verdict"]["reason"] == "TimeLimit"
        assert_stopped(status, "Slurm ended the job at its time limit.")
        assert cluster.ending(status) == "TIMEOUT"


def test_scancel_from_outside_is_cancelled(cluster: Cluster, user: Muster):
    started = [start(user, shell) for shell in ON_TERM.values()]
    user.execute(["scancel", *(status["schedulerId"] for status in started)])
    for before in started:
        status = finish(user, before["id"], 130)
        assert_stopped(status, "Cancelled in Slurm.")
        assert cluster.ending(status) == "CANCELLED"


@pytest.mark.slurm_conf("KillWait=100")
@pytest.mark.parametrize("cause", ["scancel", "preemption"])
def test_ranks_have_their_whole_grace_period_to_save(cluster: Cluster, user: Muster, cause: str):
    # Longer than survivors get after a failure, which rank 0's death looks like.
    on_term = "trap '' TERM; sleep 7; echo saved; exit"
    saves = f'trap "{on_term}" TERM; echo up; while :; do sleep 1 & wait; done'
    status = start(user, on_rank(0, ON_TERM["dies"], saves))
    if cause == "scancel":
        user.execute(["scancel", status["schedulerId"]])
    else:
        cluster.preempt()
    user.wait_for_status(status["id"], lambda status: status["phase"] != "Running")
    assert "saved" in printed(user, status["id"])
    user("cancel", status["id"])


def test_a_pending_job_can_be_cancelled_either_way(cluster: Cluster, user: Muster):
    ours, theirs = (user.submit(shell="touch ran", slurm={"options": ["--hold"]}) for _ in "12")
    user("cancel", ours)
    user.execute(["scancel", user.status(theirs)["schedulerId"]])
    for job, message in [(ours, "Cancelled on request."), (theirs, "Cancelled in Slurm.")]:
        status = finish(user, job, 130)
        assert (status["message"], cluster.ending(status)) == (message, "CANCELLED")
    assert not (user.folder / "ran").exists()


@pytest.mark.slurm_conf(TO_CANCEL)
def test_a_partition_that_cancels_what_it_preempts(cluster: Cluster, user: Muster):
    jobs = [start(user, shell, slurm={"partition": "spot"})["id"] for shell in ON_TERM.values()]
    cluster.preempt()
    for job in jobs:
        status = finish(user, job, 1)
        assert status["verdict"]["reason"] == "Preempted"
        assert_stopped(status, "Slurm preempted the job.")
        assert cluster.ending(status) == "PREEMPTED"


@pytest.mark.slurm_conf("MinJobAge=2")
def test_an_ending_outlasts_slurms_memory(cluster: Cluster, user: Muster):
    killed = start(user, ON_TERM["ignores"])
    done = user.submit(command=["true"])
    held = user.submit(command=["true"], slurm={"options": ["--hold"]})
    user.execute(["scancel", killed["schedulerId"], user.status(held)["schedulerId"]])
    wait_until(lambda: not cluster.job_names(), "Slurm to forget its jobs")
    assert_stopped(finish(user, killed["id"], 130), "Cancelled in Slurm.")
    finish(user, done)
    assert "Slurm no longer knows job" in finish(user, held, 1)["message"]
