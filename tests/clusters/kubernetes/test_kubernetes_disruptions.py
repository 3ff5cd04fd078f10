"""Jobs outlive their pods, their nodes and their operator."""

import json

import pytest
from harness import Document, Marker
from harness.kubernetes import LocalCluster
from harness.kubernetes_namespace import (
    GATED,
    UNTIL_RELEASED,
    UNTIL_SECOND_ATTEMPT,
    Namespace,
    names_of,
    uids_of,
)
from harness.kubernetes_operator import Operator
from harness.waiting import PATIENCE, wait_until


def expect_completion(namespace: Namespace, job: str, disruptions: int) -> Document:
    """With no restart spent, and no pod left but the last launch's two, which have stopped."""
    status = namespace.wait_for_condition(job, "Complete")
    assert (status["restarts"], status["disruptions"]) == (0, disruptions)
    expected = [f"{status['id']}-{disruptions + 1}-{node}" for node in (0, 1)]
    wait_until(lambda: names_of(namespace.pods_of(job)) == expected, f"no pods but {expected}")
    namespace.wait_until_pods_stop(job)
    return status


def evict(namespace: Namespace, pod: str) -> None:
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    path = f"/api/v1/namespaces/{namespace.name}/pods/{pod}/eviction"
    namespace.kubectl("create", "--raw", path, "-f", "-", input=json.dumps(eviction))


def test_an_evicted_or_deleted_pod_replaces_the_gang(namespace: Namespace):
    for job in ("evicted", "deleted"):
        namespace.apply_shell_job(job, UNTIL_SECOND_ATTEMPT, nodes=2)
    evict(namespace, namespace.wait_for_ranks("evicted", 2)["id"] + "-1-1")
    leader = namespace.wait_for_ranks("deleted", 2)["id"] + "-1-0"
    namespace.kubectl("delete", "pod", leader, "--wait=false")
    for job, culprit in (("evicted", 1), ("deleted", 0)):
        verdict = expect_completion(namespace, job, disruptions=1)["attempts"][0]["verdict"]
        assert (verdict["reason"], verdict["culprits"]) == ("Preempted", [culprit])
        assert f"was {job}" in verdict["message"]
        namespace.wait_for_event(job, verdict["message"])


@pytest.mark.usefixtures("local_cluster")
def test_a_frozen_leader_or_agent_replaces_the_gang(namespace: Namespace):
    markers = {"leader": Marker(), "agent": Marker()}
    for job, marker in markers.items():
        spec = {"env": {Marker.NAME: marker.value}, "failurePolicy": {"nodeTimeout": "8s"}}
        namespace.apply_shell_job(job, UNTIL_SECOND_ATTEMPT, nodes=2, **spec)
    for job, marker in markers.items():
        namespace.wait_for_ranks(job, 2)
        rank = next(it for it in marker.processes() if it.environ()["RANK"] == "0")
        ours = [it for it in rank.parents() if it.name().startswith("muster-")]
        ours[-1 if job == "leader" else 0].suspend()
    for job in markers:
        verdict = expect_completion(namespace, job, disruptions=1)["attempts"][0]["verdict"]
        assert verdict["reason"] == "NodeLost"


@pytest.mark.slow
def test_too_many_disruptions_fail_the_job(namespace: Namespace):
    job = namespace.apply_shell_job("job", "sleep 3600", failurePolicy={"maxDisruptions": 1})
    first = namespace.wait_for_ranks(job, 1)["id"]
    evict(namespace, f"{first}-1-0")
    namespace.wait_for_pods(job, 1, launch=2)
    namespace.wait_for_ranks(job, 1)
    evict(namespace, f"{first}-2-0")
    status = namespace.wait_for_condition(job, "Failed")
    assert (status["verdict"]["reason"], status["disruptions"]) == ("Preempted", 2)
    assert "maxDisruptions" in json.dumps(status["verdict"])
    wait_until(lambda: not namespace.pods(), "the last pod to go")


@pytest.mark.parametrize("with_operator", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_dead_node(
    local_cluster: LocalCluster, operator: Operator, namespace: Namespace, with_operator: bool
):
    (operators_node,) = (pod["spec"]["nodeName"] for pod in operator.pods())
    (other_node,) = {"node1", "node2"} - {operators_node}
    doomed, spared = (operators_node, other_node) if with_operator else (other_node, operators_node)
    lost_pods = {"loses-leader": 0, "loses-agent": 1}
    for job, lost in lost_pods.items():
        policy = {"nodeTimeout": "15s"}
        namespace.apply_shell_job(
            job, UNTIL_SECOND_ATTEMPT, nodes=2, pod=GATED, failurePolicy=policy
        )
        for index, pod in enumerate(names_of(namespace.wait_for_pods(job, 2))):
            namespace.admit(pod, doomed if index == lost else spared)
    for job in lost_pods:
        namespace.wait_for_ranks(job, 2)
    # Kubernetes marks a dead node's pods only if they were ready. Others take a minute longer.
    namespace.kubectl("wait", "--for=condition=Ready", "pods", "--all", f"--timeout={PATIENCE}s")
    local_cluster.kill_node(doomed)
    for job in lost_pods:
        for pod in names_of(namespace.wait_for_pods(job, 2, launch=2)):
            namespace.admit(pod)
    for job, lost in lost_pods.items():
        verdict = expect_completion(namespace, job, disruptions=1)["attempts"][0]["verdict"]
        assert (verdict["reason"], verdict["culprits"]) == ("NodeLost", [lost])


@pytest.mark.usefixtures("local_cluster")
def test_the_operator_killed_mid_job_and_mid_creation(operator: Operator, namespace: Namespace):
    namespace.apply_shell_job("outlives", UNTIL_RELEASED, nodes=2)
    namespace.apply_shell_job("succeeds", UNTIL_RELEASED, nodes=2)
    namespace.apply_shell_job("fails", f"{UNTIL_RELEASED}; echo disk on fire >&2; exit 3")
    for job, ranks in (("outlives", 2), ("succeeds", 2), ("fails", 1)):
        namespace.wait_for_ranks(job, ranks)
    namespace.limit_pods(6)
    namespace.apply_shell_job("half-made", "true", nodes=2)
    assert namespace.wait_for_message("half-made", "exceeded quota")["phase"] == "Pending"
    before = uids_of(namespace.pods())
    assert len(namespace.pods_of("half-made")) == 1

    with operator.absent(killed=True):
        namespace.kubectl("delete", "quota", "pods")
        for job in ("succeeds", "fails"):
            namespace.release(job)
        # With their leaders gone, only termination messages can say how they ended.
        for job in ("succeeds", "fails"):
            namespace.wait_until_pods_stop(job)
            assert namespace.status(job)["phase"] == "Running"

    expect_completion(namespace, "half-made", disruptions=0)
    expect_completion(namespace, "succeeds", disruptions=0)
    status = namespace.wait_for_condition("fails", "Failed")
    assert status["verdict"]["reason"] == "RankFailed"
    assert "disk on fire" in json.dumps(status["verdict"])
    namespace.release("outlives")
    expect_completion(namespace, "outlives", disruptions=0)
    assert set(before) < set(uids_of(namespace.pods()))


def test_an_upgrade_and_a_failover_leave_a_running_job_alone(
    operator: Operator, namespace: Namespace
):
    job = namespace.apply_shell_job("job", UNTIL_RELEASED, nodes=2)
    ranks = namespace.wait_for_ranks(job, 2)["ranks"]
    pods, first = uids_of(namespace.pods()), operator.leader()
    try:
        operator.install("replicas=2", "gpuResource=example.com/gpu")
        wait_until(lambda: first not in names_of(operator.pods()), "the old operator to go")
        second = operator.leader()
        (standby,) = set(names_of(operator.pods())) - {second}
        assert (
            "\nmuster_operator_leading 0" in operator.request("GET", "/metrics", pod=standby).text
        )
        operator.namespace.kubectl("delete", "pod", second)
        assert operator.leader() != second
        assert namespace.status(job)["ranks"] == ranks
        namespace.release(job)
        assert len(expect_completion(namespace, job, disruptions=0)["attempts"]) == 1
        assert uids_of(namespace.pods()) == pods
    finally:
        operator.install()
