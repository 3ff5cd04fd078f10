"""What the operator creates, and what ranks find there."""

import json
from pathlib import Path
from typing import Any

import pytest
import yaml
from harness import Muster
from harness.kubernetes_namespace import GATED, UNTIL_RELEASED, Namespace
from harness.kubernetes_operator import CHART
from harness.kubernetes_storage import Storage


def is_within(part: Any, whole: Any) -> bool:
    """The API server adds its defaults to mappings, and to the ends of lists."""
    if isinstance(part, dict):
        return all(key in whole and is_within(value, whole[key]) for key, value in part.items())
    if isinstance(part, list):
        return len(part) <= len(whole) and all(map(is_within, part, whole))
    return part == whole


@pytest.mark.usefixtures("local_cluster")
def test_a_pod_has_its_gpus_its_shared_memory_and_its_template(namespace: Namespace):
    worker = {
        "name": "worker",
        "env": [{"name": "TEAM", "value": "vision"}],
        "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
    }
    toleration = {"key": "gpu", "operator": "Exists"}
    template = {
        "metadata": {"labels": {"team": "vision", "muster.dev/job": "mine"}},
        "spec": {
            "containers": [worker],
            "volumes": [{"name": "scratch", "emptyDir": {}}],
            "tolerations": [toleration],
        },
    }
    script = (
        "dd if=/dev/zero of=/dev/shm/batch bs=1M count=80 && touch /scratch/file &&"
        'echo "$TEAM $MASTER_ADDR:$MASTER_PORT $MUSTER_DEVICE"'
    )
    job = namespace.apply_shell_job(
        "job",
        script,
        nodes=2,
        gpusPerRank=1,
        memoryPerRank="256Mi",
        kubernetes={"podTemplate": template},
    )
    job_id = namespace.wait_for_condition(job, "Complete")["id"]
    namespace.wait_until_pods_stop(job)
    assert f"[rank 1] vision {job_id}-1-0.{job_id}:29500 cuda:0" in namespace.logs(job)
    pod = namespace.pods()[1]
    limits = pod["spec"]["containers"][0]["resources"]["limits"]
    assert limits == {"nvidia.com/gpu": "1", "memory": "256Mi"}
    assert toleration in pod["spec"]["tolerations"]
    assert is_within({"team": "vision", "muster.dev/job": job_id}, pod["metadata"]["labels"])
    owner = namespace.get("tj", job)["metadata"]["uid"]
    objects = namespace.get("pods,services,secrets")["items"]
    assert [each["metadata"]["ownerReferences"][0]["uid"] for each in objects] == [owner] * 4


def test_render_prints_the_pod_group_that_is_created(
    muster: Muster, namespace: Namespace, storage: Storage
):
    storage.offer()
    kubernetes = {"queue": "research", "podTemplate": {"spec": GATED}}
    spec = namespace.shell_spec("true", nodes=2, gpusPerRank=1, kubernetes=kubernetes)
    file = muster.job_file(**spec)
    namespace.apply(file)
    pods = namespace.wait_for_pods("job", 2)
    job_id = pods[0]["metadata"]["labels"]["muster.dev/job"]
    for pod in pods:
        labels = {"queue-name": "research", "pod-group-name": f"{job_id}-1"}
        annotations = {"pod-group-total-count": "2", "retriable-in-group": "false"}
        for field, expected in (("labels", labels), ("annotations", annotations)):
            for name, value in expected.items():
                assert pod["metadata"][field][f"kueue.x-k8s.io/{name}"] == value

    text = muster("render", file, "--backend", "kubernetes").out
    rendered_id = next(yaml.safe_load_all(text))["metadata"]["labels"]["muster.dev/job"]
    rendered = list(yaml.safe_load_all(text.replace(rendered_id, job_id)))
    rendered.sort(key=lambda each: each["kind"])
    created = namespace.get("pvc")["items"] + pods + namespace.get("services")["items"]
    for pod in rendered[1:3] + pods:
        # These depend on how the operator was installed.
        plan = pod["spec"]["containers"][0]["env"][2]
        plan["value"] = json.loads(plan["value"])["job"]["spec"]
        del pod["spec"]["initContainers"][0]["image"]
        del pod["spec"]["initContainers"][0]["imagePullPolicy"]
    for printed, real in zip(rendered, created, strict=True):
        assert is_within(printed, real), f"{printed}\n{real}"


def test_text_stays_text(namespace: Namespace):
    text = "$(MASTER_ADDR) $$(HOME) \\$ `id` 'single' \"double\" {{ .x }} \u00e9\nsecond line"
    script = 'printf "%s\\n" "$1" "$2" "$TEXT"'
    job = namespace.apply_job(
        "7th-try",
        command=["sh", "-c", script, "sh", text, "${params.text}"],
        params={"text": text},
        env={"TEXT": text},
        nodes=2,
        kubernetes={"image": namespace.shell_image},
    )
    namespace.wait_for_condition(job, "Complete")
    namespace.wait_until_pods_stop(job)
    lines = [line for line in namespace.logs(job).splitlines() if line.startswith("[rank 1] ")]
    assert lines == [f"[rank 1] {line}" for line in text.splitlines()] * 3


@pytest.mark.usefixtures("local_cluster")
def test_host_network_jobs_share_a_machine(namespace: Namespace):
    pod = {"hostNetwork": True, "nodeSelector": {"kubernetes.io/hostname": "node1"}}
    jobs = [namespace.apply_shell_job(name, UNTIL_RELEASED, nodes=2, pod=pod) for name in "ab"]
    assert len({namespace.wait_for_ranks(job, 2)["master"]["port"] for job in jobs}) == 2
    for job in jobs:
        namespace.release(job)
    for job in jobs:
        assert namespace.wait_for_condition(job, "Complete")["disruptions"] == 0


@pytest.mark.parametrize("kind", ["TrainingJob", "Sweep"])
def test_the_committed_crd_is_current(tmp_path: Path, kind: str):
    printed = Muster(tmp_path)("schema", "--kind", kind, "-o", "crd").out
    assert (CHART / f"files/{kind.lower()}.crd.yaml").read_text() == printed
