"""The checks that compare real nodes."""

from harness import FakeGpus, Muster
from harness.slurm import Cluster, finish, printed

# Each node has a disk of its own there.
OWN = "/run/local/checkpoints"
NODES = ("node1", "node2", "node3")


def only_warning(user: Muster, job: str) -> tuple[str, str]:
    [warning] = finish(user, job)["warnings"]
    return warning["reason"], warning["message"]


def test_a_bad_gpu_is_named_and_the_next_job_avoids_its_node(user: Muster):
    FakeGpus(user, 4).spoil(0, "node2")
    policy = {"maxDisruptions": 0}
    job = user.submit(shell="hostname", nodes=2, gpusPerRank=1, failurePolicy=policy)
    verdict = finish(user, job, code=1)["verdict"]
    assert verdict["reason"] == "HardwareFault"
    assert verdict["message"].startswith("node2 (node 1) failed its check: GPU 0")
    assert printed(user, job) == []
    finish(user, after := user.submit(shell="hostname", nodes=2))
    assert printed(user, after) == ["node1", "node3"]


def test_a_folder_is_a_nodes_fault_only_if_the_others_can_write_it(cluster: Cluster, user: Muster):
    def submit(folder: str) -> str:
        return user.submit(command=["true"], nodes=3, checkpointDir=folder)

    for node in NODES:
        cluster.shell(node, f"install -d -m 755 {OWN}")
    status = finish(user, submit(f"{OWN}/a"), code=1)
    assert status["verdict"]["reason"] == "LaunchFailed"
    assert f"{OWN}/a" in status["verdict"]["message"]
    assert not status.get("excludedNodes")
    assert finish(user, submit(OWN))["warnings"] == []

    for node in ("node1", "node3"):
        cluster.shell(node, f"chmod 777 {OWN}")
    # The cluster has no other node, and the job may never write there.
    reason, message = only_warning(user, submit(OWN))
    assert reason == "HardwareFault"
    assert message.startswith(f"node2 (node 1) failed its check: it cannot write in {OWN}")
    status = finish(user, submit(f"{OWN}/a"), code=1)
    assert status["verdict"]["reason"] == "HardwareFault"
    assert [it["node"] for it in status["excludedNodes"]] == ["node2"]


def test_a_dead_link_between_two_nodes_is_named(cluster: Cluster, user: Muster):
    cluster.shell("node2", "ip route add blackhole $(getent ahostsv4 node3 | cut -d' ' -f1 | uniq)")
    reason, message = only_warning(user, user.submit(command=["true"], nodes=3))
    assert reason == "Unreachable"
    assert "node2 (node 1) cannot connect to node3 (node 2)" in message
