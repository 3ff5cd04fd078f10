"""Launches that are lost through no fault of the job, and what follows them."""

import json
import signal
from pathlib import Path

import psutil
import pytest
from harness import PATIENCE, Document, Muster
from harness.slurm import Cluster, finish, printed

# Waits in its first launch, and finishes in one that finds the checkpoint.
RESUMES = """
exec 2>/dev/null  # The shell may remark on a killed child.
if [ -e "$MUSTER_CHECKPOINT_DIR/$RANK" ]; then echo resumed; exit; fi
touch "$MUSTER_CHECKPOINT_DIR/$RANK"; {trap}; echo up; sleep 600 & wait
"""
TRAPS = [":", "trap 'exit 0' TERM", "trap '' TERM"]


def start(user: Muster, trap: str = ":", slurm: Document | None = None, **policy) -> str:
    policy = {"maxRestarts": 1} | policy
    shell = RESUMES.format(trap=trap)
    job = user.submit(shell=shell, nodes=2, failurePolicy=policy, slurm=slurm or {})
    user.wait_for_log(job, "] up", 2)
    user.wait_for_phase(job, "Running")
    return job


def assert_resumed(cluster: Cluster, job: str, reason: str, or_as: str = "") -> Document:
    """Returns the verdict on the first launch."""
    status = finish(cluster.user, job)
    assert printed(cluster.user, job) == ["up", "up", "resumed", "resumed"]
    assert (status["restarts"], status["disruptions"]) == (0, 1)
    assert [attempt["launch"] for attempt in status["attempts"]] == [1, 2]
    assert status["attempts"][0]["verdict"]["reason"] == reason
    assert cluster.ending(status) in {"COMPLETED 0", or_as}
    log = (Path(status["dir"]) / "slurm.log").read_text()
    assert "Launch 1." in log and "Launch 2." in log
    return status["attempts"][0]["verdict"]


@pytest.mark.parametrize(
    ("node", "first_to_notice"),
    [
        # The leader dies with the first node, so this waits for Slurm's own time-out.
        pytest.param("node1", "slurm", marks=pytest.mark.slow),
        ("node1", "administrator"),
        ("node2", "administrator"),
        ("node2", "muster"),
    ],
)
def test_a_dead_node_is_replaced(cluster: Cluster, user: Muster, node: str, first_to_notice: str):
    job = start(user, nodeTimeout="6s")
    assert [rank["node"] for rank in user.status(job)["ranks"]] == ["node1", "node2"]
    cluster.script("kill-node", node)
    if first_to_notice == "administrator":
        cluster("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=dead")
    verdict = assert_resumed(cluster, job, "NodeLost")
    assert ("first node" if node == "node1" else "node2") in verdict["message"]
    assert node not in [rank["node"] for rank in user.status(job)["ranks"]]


def test_a_dead_node_ends_a_job_that_allows_no_disruption(cluster: Cluster, user: Muster):
    job = start(user, maxDisruptions=0)
    cluster.script("kill-node", "node2")
    cluster("scontrol", "update", "NodeName=node2", "State=DOWN", "Reason=dead")
    status = finish(user, job, 1)
    assert (status["verdict"]["reason"], status["verdict"]["culprits"]) == ("NodeLost", [1])
    assert cluster.ending(status) == "NODE_FAIL"


def test_preemption_resumes_from_the_checkpoint(cluster: Cluster, user: Muster):
    jobs = [start(user, trap) for trap in TRAPS]
    cluster.preempt()
    waiting = user.wait_for_status(jobs[0], lambda status: "Slurm job" in status["message"])
    assert waiting["phase"] == "Pending"
    assert "Its last launch ended: Slurm preempted the job." in waiting["message"]
    assert [rank["phase"] for rank in waiting["ranks"]] == ["Stopped"] * 2
    for job in jobs:
        assert_resumed(cluster, job, "Preempted")


@pytest.mark.parametrize("mode", ["REQUEUE", "CANCEL"])
@pytest.mark.slurm_conf(
    "PartitionName=REQUEUE Nodes=ALL PriorityTier=1 GraceTime=300 PreemptMode=REQUEUE",
    "PartitionName=CANCEL Nodes=ALL PriorityTier=1 GraceTime=300 PreemptMode=CANCEL",
)
def test_preemption_with_a_grace_time_resumes(cluster: Cluster, user: Muster, mode: str):
    jobs = [start(user, trap, {"partition": mode}, gracePeriod="2s") for trap in TRAPS]
    cluster.preempt()
    for job in jobs:
        # Slurm 26.05 keeps the mark of a grace period across a requeue.
        assert_resumed(cluster, job, "Preempted", or_as="PREEMPTED")


def test_a_killed_agent_is_a_lost_node(cluster: Cluster, user: Muster):
    job = start(user, nodeTimeout="6s")
    psutil.Process(user.status(job)["ranks"][1]["pid"]).parent().send_signal(signal.SIGKILL)
    verdict = assert_resumed(cluster, job, "NodeLost")
    assert verdict["culprits"] == [1]
    assert "node2" in verdict["message"] and "SIGKILL" in verdict["message"]


@pytest.mark.parametrize("part", ["agent", "leader"])
def test_a_frozen_part_is_a_lost_node(cluster: Cluster, user: Muster, part: str):
    job = start(user, nodeTimeout="6s")
    status = user.status(job)
    address = json.loads((Path(status["dir"]) / "launches/1/leader.json").read_text())
    agent = psutil.Process(status["ranks"][1]["pid"]).parent()
    (agent if part == "agent" else psutil.Process(address["pid"])).suspend()
    verdict = assert_resumed(cluster, job, "NodeLost")
    assert ("node2" if part == "agent" else "nothing from the job's leader") in verdict["message"]


@pytest.mark.slurm_conf("SlurmdTimeout=600")
def test_both_sides_of_a_partition_stop(cluster: Cluster, user: Muster):
    job = start(user, nodeTimeout="6s")
    ranks = [psutil.Process(rank["pid"]) for rank in user.status(job)["ranks"]]
    # Slurm still reaches both nodes, so it is no help.
    cluster.shell("node2", "ip route add blackhole $(getent ahostsv4 node1 | cut -d' ' -f1 | uniq)")
    assert psutil.wait_procs(ranks, PATIENCE)[1] == []
    cluster.shell("node2", "ip route flush type blackhole")
    verdict = assert_resumed(cluster, job, "NodeLost")
    assert verdict["culprits"] == [1] and "node2" in verdict["message"]


@pytest.mark.slow
def test_max_disruptions_ends_the_job(cluster: Cluster, user: Muster):
    never, once = (
        user.submit(shell="echo up; sleep 600", failurePolicy={"maxDisruptions": allowed})
        for allowed in (0, 1)
    )
    for job in (never, once):
        user.wait_for_log(job, "] up")
    cluster.preempt()
    status = finish(user, never, 1)
    assert (status["verdict"]["reason"], cluster.ending(status)) == ("Preempted", "PREEMPTED")

    user.wait_for_log(once, "] up", 2)
    cluster.preempt()
    status = finish(user, once, 1)
    assert status["verdict"]["reason"] == "Preempted"
    assert "`failurePolicy.maxDisruptions` is 1" in status["verdict"]["hint"]
    assert printed(user, once) == ["up", "up"]
    assert cluster.ending(status) == "FAILED 1"


def test_a_job_that_waits_to_resume_can_be_cancelled(cluster: Cluster, user: Muster):
    ours, theirs = start(user), start(user)
    numbers = [user.status(job)["schedulerId"] for job in (ours, theirs)]
    cluster("scontrol", "requeuehold", ",".join(numbers))
    for job in (ours, theirs):
        user.wait_for_phase(job, "Pending")
    user("cancel", ours)
    user.execute(["scancel", numbers[1]])
    for job in (ours, theirs):
        assert cluster.ending(finish(user, job, 130)) == "CANCELLED"


@pytest.mark.slurm_conf("PartitionName=short Nodes=ALL DefaultTime=2")
def test_training_goes_on_past_the_time_limit(cluster: Cluster, user: Muster):
    """Whether that is the job's own, its partition's default, or one set while it runs."""

    def submit(partition: str, **spec) -> str:
        renewal = {"warning": "112s", "signal": "SIGUSR1"}
        return user.submit(
            shell=RESUMES.format(trap="trap 'echo saved; exit 0' USR1"),
            nodes=2,
            failurePolicy={"maxDisruptions": 0},
            slurm={"partition": partition, "requeueAtTimeLimit": renewal},
            **spec,
        )

    jobs = [submit("batch", timeLimit="2m"), submit("short"), submit("batch", timeLimit="1h")]
    user.wait_for_log(jobs[2], "] up", 2)
    cluster("scontrol", "update", f"JobId={user.status(jobs[2])['schedulerId']}", "TimeLimit=2")
    for job in jobs:
        status = finish(user, job)
        assert printed(user, job) == ["up", "saved", "up", "saved", "resumed", "resumed"]
        assert status["attempts"][0]["verdict"]["reason"] == "TimeLimit"
        assert "limit of 2m" in status["attempts"][0]["verdict"]["message"]
        assert (status["restarts"], status["disruptions"]) == (0, 0)
        assert cluster.ending(status) == "COMPLETED 0"


def test_a_suspended_job_says_so_and_goes_on(cluster: Cluster, user: Muster):
    # It shows as suspended only after more than this silence.
    policy = {"nodeTimeout": "4s"}
    job = user.submit(
        shell="echo up; until [ -e go ]; do sleep 0.1; done", nodes=2, failurePolicy=policy
    )
    user.wait_for_log(job, "] up", 2)
    number = user.status(job)["schedulerId"]
    cluster("scontrol", "suspend", number)
    user.wait_for_phase(job, "Suspended")
    cluster("scontrol", "resume", number)
    user.write("go", "")
    assert finish(user, job)["disruptions"] == 0
