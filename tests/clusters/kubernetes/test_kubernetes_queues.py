"""What stands between a job and its nodes: queues, gang schedulers, webhooks and kubelets."""

import pytest
from harness import wait_until
from harness.kubernetes_namespace import Namespace, names_of
from harness.kueue import TEMPLATE, Kueue, define

pytestmark = pytest.mark.usefixtures("local_cluster")


def test_a_launch_holds_its_place_with_kueue_only_while_it_lasts(namespace: Namespace):
    kueue = Kueue(namespace)
    labels = {"kueue.x-k8s.io/queue-name": "research", "kueue.x-k8s.io/priority-class": "low"}
    spec = namespace.shell_spec("sleep 3600", nodes=2, kubernetes={"podTemplate": TEMPLATE})
    job = namespace.apply_job(labels=labels, **spec)
    try:
        pods = kueue.enqueue(job, 1, "insufficient unused quota for nvidia.com/gpu")
        assert all(labels.items() <= pod["metadata"]["labels"].items() for pod in pods)
        namespace.wait_for_message(job, "admit the job: insufficient unused quota")

        for pod in names_of(pods):
            namespace.admit(pod)
        namespace.wait_for_ranks(job, 2)
        kueue.stop(pods, "WorkloadEvictedDueToPreempted", "Preempted to accommodate a workload")
        kueue.wait_until_dequeued(pods)
        pods = kueue.enqueue(job, 2, "")
        assert "stopped by Kueue" in namespace.status(job)["attempts"][0]["verdict"]["message"]

        kueue.stop(pods, "WorkloadDeleted", "Workload is deleted")
        status = namespace.wait_for_phase(job, "Suspended")
        assert status["message"].startswith("Suspended by Kueue: Workload is deleted.")
        assert status["disruptions"] == 1
        kueue.wait_until_dequeued(pods)

        namespace.edit(job, suspend=False)
        pods = kueue.enqueue(job, 3, "")
        namespace.kubectl("delete", "tj", job, "--wait=false")
        kueue.wait_until_dequeued(pods)
        wait_until(lambda: not namespace.pods(), "the pods to go")
    finally:
        kueue.let_go(namespace.pods())


def test_a_gang_scheduler_has_a_pod_group_while_the_launch_lasts(namespace: Namespace):
    pod = {"schedulerName": "volcano"}
    job = namespace.apply_shell_job("job", "true", nodes=2, gpusPerRank=2, pod=pod)
    namespace.wait_for_message(job, "has no PodGroup of scheduling.volcano.sh/v1beta1")
    assert namespace.pods() == []
    define(namespace, "scheduling.volcano.sh/v1beta1", "PodGroup")
    try:
        pods = namespace.wait_for_pods(job, 2)
        (group,) = namespace.get("podgroups")["items"]
        assert group["spec"] == {"minMember": 2, "minResources": {"nvidia.com/gpu": "4"}}
        for each in pods:
            name = each["metadata"]["annotations"]["scheduling.k8s.io/group-name"]
            assert name == group["metadata"]["name"]
        namespace.edit(job, suspend=True)
        namespace.wait_for_phase(job, "Suspended")
        assert namespace.get("podgroups")["items"] == []
    finally:
        namespace.kubectl("delete", "crd", "podgroups.scheduling.volcano.sh", "--wait=false")


def test_a_node_that_rejects_a_pod_is_avoided(namespace: Namespace):
    # The scheduler does not look at sysctls, and both kubelets forbid this one.
    pod = {"securityContext": {"sysctls": [{"name": "net.core.somaxconn", "value": "512"}]}}
    job = namespace.apply_shell_job("job", "true", pod=pod)
    status = namespace.wait_for_message(job, "2 node(s) didn't match Pod's node affinity")
    assert {each["node"] for each in status["excludedNodes"]} == {"node1", "node2"}
    assert all("SysctlForbidden" in each["message"] for each in status["excludedNodes"])
    assert status["disruptions"] == status["launch"]["rejections"] == status["launch"]["number"] - 1


def test_a_webhook_that_fails_shows_in_the_status(namespace: Namespace):
    webhook = {
        "name": "policy.muster.test",
        "clientConfig": {"url": "https://127.0.0.1:1/"},  # the control plane's own loopback
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace.name}},
        "rules": [
            {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"]}
            | {"resources": ["pods"]}
        ],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = "ValidatingWebhookConfiguration"
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind}
    namespace.apply(head | {"metadata": {"name": namespace.name}, "webhooks": [webhook]})
    try:
        trial = ["run", "trial", "--image=none", "--dry-run=server"]
        wait_until(lambda: namespace.kubectl(*trial, code=None).code != 0, "the webhook to apply")
        job = namespace.apply_shell_job("job", "true")
        status = namespace.wait_for_message(job, 'failed calling webhook "policy.muster.test"')
        assert status["phase"] == "Pending"
    finally:
        namespace.kubectl("delete", kind, namespace.name)
    namespace.wait_for_condition(job, "Complete")
