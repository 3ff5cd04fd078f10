"""Spares, changing sizes, and nodes that are avoided."""

import json

import pytest
from harness import BIN, Document, Muster, wait_until
from harness.nodes import (
    ECC_ERROR,
    RUNTIME,
    SAYS_ITS_WORLD,
    checkpoints_in,
    last_weights,
    sizes,
)
from harness.slurm import Cluster, finish, printed

POLICY = {"nodeTimeout": "6s"}
BAD_ON_NODE2 = f'[ "$(hostname)" != node2 ] || {{ {ECC_ERROR}; }}'


def hosts(status: Document) -> list[str]:
    return [rank["node"] for rank in status["ranks"]]


def avoided(user: Muster) -> list[str]:
    return [it["node"] for it in json.loads(user("nodes", "-o", "json").out)["items"]]


def declare_down(cluster: Cluster, node: str) -> None:
    cluster("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=dead")


@pytest.mark.skipif(not (BIN / "muster-train").exists(), reason="built with RUNTIME=off")
def test_a_spare_takes_over_and_the_weights_are_the_same(cluster: Cluster, user: Muster):
    calm, rough = user.folder / "calm", user.folder / "rough"
    spec = {"runtime": RUNTIME, "nodes": 2, "spareNodes": 1, "failurePolicy": POLICY}
    cluster.ending(finish(user, user.submit(checkpointDir=str(calm), **spec)))
    job = user.submit(checkpointDir=str(rough), **spec)
    wait_until(lambda: checkpoints_in(rough), "a checkpoint")
    cluster.script("kill-node", "node2")
    declare_down(cluster, "node2")
    status = finish(user, job)
    assert (sizes(status), hosts(status)) == ([(1, 2), (1, 2)], ["node1", "node3"])
    assert last_weights(rough) == last_weights(calm)
    assert cluster.ending(status) == "COMPLETED 0"


def test_with_no_spare_it_ends_on_the_nodes_that_are_left(cluster: Cluster, user: Muster):
    job = user.submit(shell=SAYS_ITS_WORLD, nodes=3, minNodes=2, failurePolicy=POLICY)
    user.wait_for_log(job, "attempt 1", 3)
    cluster.script("kill-node", "node2")
    status = finish(user, job)
    assert (sizes(status), hosts(status)) == ([(1, 3), (1, 2)], ["node1", "node3"])
    assert printed(user, job)[-2:] == ["attempt 2: 0 of 2", "attempt 2: 1 of 2"]


@pytest.mark.parametrize("disruptions", [1, 0])
def test_losing_the_first_node(cluster: Cluster, user: Muster, disruptions: int):
    policy = POLICY | {"maxDisruptions": disruptions}
    notify = {
        "command": ["sh", "-c", "echo $MUSTER_EVENT >>told"],
        "events": ["Failed", "Restarted"],
    }
    spec = {"nodes": 2, "spareNodes": 1, "failurePolicy": policy, "notify": notify}
    job = user.submit(shell=SAYS_ITS_WORLD, **spec)
    user.wait_for_log(job, "attempt 1", 2)
    cluster.script("kill-node", "node1")
    declare_down(cluster, "node1")
    status = finish(user, job, 0 if disruptions else 1)
    if disruptions:
        assert (sizes(status), hosts(status)) == ([(1, 2), (2, 2)], ["node2", "node3"])
    else:
        assert status["verdict"]["reason"] == "NodeLost"
    assert cluster.ending(status) == ("COMPLETED 0" if disruptions else "CANCELLED")
    assert (user.folder / "told").read_text() == ("Restarted\n" if disruptions else "Failed\n")


def test_a_bad_node_is_avoided_until_it_is_forgotten(user: Muster):
    status = finish(user, user.submit(shell=BAD_ON_NODE2, nodes=2))
    assert (sizes(status), hosts(status)) == ([(1, 2), (2, 2)], ["node1", "node3"])
    (excluded,) = status["excludedNodes"]
    assert (excluded["node"], excluded["reason"]) == ("node2", "HardwareFault")
    assert avoided(user) == ["node2"]

    def hosts_of_a_job(**spec) -> list[str]:
        return hosts(finish(user, user.submit(shell="true", **spec)))

    assert hosts_of_a_job(nodes=2) == ["node1", "node3"]
    assert hosts_of_a_job(slurm={"exclude": "node1"}) == ["node3"]
    assert hosts_of_a_job(nodes=3) == ["node1", "node2", "node3"]  # It could not run otherwise.
    step = [user.program, "run", user.job_file(shell="hostname", nodes=2)]
    assert user.execute(["salloc", "--nodes=3", *step]).lines_of(1) == ["node3"]
    user("nodes", "--forget", "node2")
    assert hosts_of_a_job(nodes=2) == ["node1", "node2"]


def test_a_job_that_needs_the_bad_node_fails_and_does_not_wait(user: Muster):
    status = finish(user, user.submit(shell=BAD_ON_NODE2, nodes=3), 1)
    assert (status["verdict"]["reason"], sizes(status)) == ("HardwareFault", [(1, 3)])


def test_a_users_own_bug_excludes_no_node(user: Muster):
    shell = '[ "$RANK" != 1 ] || kill -SEGV $$'
    policy = {"maxRestarts": 4, "backoff": "0s"}
    status = finish(user, user.submit(shell=shell, nodes=2, spareNodes=1, failurePolicy=policy), 1)
    assert status["restarts"] == 4
    assert avoided(user) == []
