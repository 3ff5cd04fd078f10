"""`notify` hears once of an ending that the operator decides, and not of a job that requeues."""

import re
from pathlib import Path

from harness.kubernetes import LocalCluster
from harness.kubernetes_namespace import GATED, Namespace, names_of
from harness.waiting import wait_until

TELL = """reason=$(grep -o Preempted | head -n 1)
echo "told: $MUSTER_JOB $MUSTER_EVENT $reason $MAIL_KEY" > /proc/1/fd/1"""


def test_a_job_that_loses_its_leader_for_good_is_told_of(namespace: Namespace):
    namespace.enforce_restricted()
    namespace.kubectl("create", "secret", "generic", "mail", "--from-literal=key=hunter")
    key = {"name": "MAIL_KEY", "valueFrom": {"secretKeyRef": {"name": "mail", "key": "key"}}}
    sidecar = {"name": "sidecar", "image": namespace.shell_image, "command": ["sleep", "3600"]}
    job = namespace.apply_shell_job(
        "job",
        "sleep 3600",
        pod={"containers": [{"name": "worker", "env": [key]}, sidecar]},
        notify={"command": ["sh", "-c", TELL]},
        memoryPerRank="300Mi",
        failurePolicy={"maxDisruptions": 0, "gracePeriod": "1s"},
        ttlSecondsAfterFinished=0,
    )
    job_id = namespace.wait_for_ranks(job, 1)["id"]
    namespace.kubectl("delete", "pod", f"{job_id}-1-0", "--now", "--wait=false")

    def has_ended():
        return [
            pod
            for pod in namespace.pods_of(job)
            if (pod["metadata"]["name"], pod["status"]["phase"])
            == (f"{job_id}-notify", "Succeeded")
        ]

    (notifier,) = wait_until(has_ended, lambda: f"the notifier among {namespace.pods()}")
    log = namespace.kubectl("logs", f"{job_id}-notify").out
    assert re.findall(r"told: (.*)", log) == [f"{job_id} Failed Preempted hunter"]
    assert [it["resources"]["limits"]["memory"] for it in notifier["spec"]["containers"]] == [
        "256Mi"
    ]
    namespace.kubectl("delete", "trainingjob", job)
    wait_until(lambda: not namespace.pods(), "the notifier to go with its job")


def test_a_job_that_is_queued_again_has_not_failed(
    local_cluster: LocalCluster, namespace: Namespace, tmp_path: Path
):
    mount = {"name": "notes", "mountPath": "/notes"}
    volume = {"name": "notes", "hostPath": {"path": str(tmp_path)}}
    job = namespace.apply_shell_job(
        "job",
        "true",
        nodes=2,
        pod=GATED
        | {"containers": [{"name": "worker", "volumeMounts": [mount]}], "volumes": [volume]},
        setup="touch /notes/set-up",
        notify={"command": ["touch", "/notes/told"]},
        failurePolicy={"startTimeout": "5s"},
    )
    namespace.admit(names_of(namespace.wait_for_pods(job, 2))[0])
    # The first leader has ended by then, and so have its senders.
    namespace.wait_for_pods(job, 2, launch=2)
    assert (tmp_path / "set-up").exists()
    assert not (tmp_path / "told").exists()
