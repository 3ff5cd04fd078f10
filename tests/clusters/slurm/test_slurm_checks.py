"""The checks that compare real nodes."""

from harness import FakeGpus, Muster
from harness.slurm import Cluster, finish, printed

# Each node has a disk of its own there.
OWN = "/run/local/checkpoints"
WHERE = {"shell": "hostname", "nodes": 3, "minNodes": 2}


def only_warning(user: Muster, job: str) -> tuple[str, str]:
    [warning] = finish(user, job)["warnings"]
    return warning["reason"], warning["message"]


def test_a_node_with_a_bad_gpu_runs_no_rank(user: Muster):
    FakeGpus(user, 4).spoil(0, "node2")
    job = user.submit(gpusPerRank=1, **WHERE)
    reason, message = only_warning(user, job)
    assert reason == "HardwareFault"
    assert message.startswith("node2 (node 1) failed its check: GPU 0")
    assert printed(user, job) == ["node1", "node3"]
    finish(user, after := user.submit(shell="hostname", nodes=2))
    assert printed(user, after) == ["node1", "node3"]


def test_a_folder_is_a_nodes_fault_only_if_the_others_can_write_it(cluster: Cluster, user: Muster):
    for node in ("node1", "node2", "node3"):
        cluster.shell(node, f"install -d -m 755 {OWN}")
    verdict = finish(user, user.submit(checkpointDir=f"{OWN}/a", **WHERE), code=1)["verdict"]
    assert (verdict["reason"], f"{OWN}/a" in verdict["message"]) == ("LaunchFailed", True)
    assert finish(user, user.submit(checkpointDir=OWN, **WHERE))["warnings"] == []

    for node in ("node1", "node3"):
        cluster.shell(node, f"chmod 777 {OWN}")
    job = user.submit(checkpointDir=f"{OWN}/a", **WHERE)
    reason, message = only_warning(user, job)
    assert reason == "HardwareFault"
    assert message.startswith(f"node2 (node 1) failed its check: it cannot write in {OWN}/a")
    assert printed(user, job) == ["node1", "node3"]


def test_a_dead_link_between_two_nodes_is_named(cluster: Cluster, user: Muster):
    cluster.shell("node2", "ip route add blackhole $(getent ahostsv4 node3 | cut -d' ' -f1 | uniq)")
    reason, message = only_warning(user, user.submit(command=["true"], nodes=3))
    assert reason == "Unreachable"
    assert "node2 (node 1) cannot connect to node3 (node 2)" in message
