"""What has finished never runs again, whatever the operator has missed."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import Document, wait_until
from harness.kubernetes_namespace import Namespace, host_python
from harness.scripts import until_exists
from harness.sweeps import grid_of, sweep_document

pytestmark = pytest.mark.usefixtures("local_cluster")


def counting_job(folder: Path) -> Document:
    script = f"cd {folder}; {until_exists('go')}; echo ran >>runs; echo loss=1"
    return {"shell": script, "kubernetes": host_python(folder)}


@contextmanager
def status_writes_refused(namespace: Namespace, resource: str) -> Iterator[None]:
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": namespace.name}}
    rule = {"apiGroups": ["muster.dev"], "apiVersions": ["v1"], "operations": ["UPDATE"]}
    here = {"matchLabels": {"kubernetes.io/metadata.name": namespace.name}}
    rules = [rule | {"resources": [f"{resource}/status"]}]
    policy = {"matchConstraints": {"resourceRules": rules, "namespaceSelector": here}}
    policy["validations"] = [{"expression": "false"}]
    binding = {"policyName": namespace.name, "validationActions": ["Deny"]}
    namespace.apply(head | {"kind": "ValidatingAdmissionPolicy", "spec": policy})
    namespace.apply(head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding})
    try:
        name = namespace.get(resource)["items"][0]["metadata"]["name"]
        change = json.dumps({"status": {"message": "?"}})
        write = ["patch", resource, name, "--subresource=status", "--type=merge", "-p", change]
        wait_until(
            lambda: "denied" in namespace.kubectl(*write, "--dry-run=server", code=None).err,
            "the policy to apply",
        )
        yield
    finally:
        kinds = "validatingadmissionpolicybinding,validatingadmissionpolicy"
        namespace.kubectl("delete", kinds, namespace.name)


def test_a_job_whose_pods_are_deleted_while_the_operator_is_away(namespace, operator, tmp_path):
    job = namespace.apply_job(**counting_job(tmp_path), nodes=2)
    namespace.wait_for_ranks(job, 2)
    with operator.absent():
        (tmp_path / "go").touch()
        namespace.wait_until_pods_stop(job)
        namespace.kubectl("delete", "pods", "--all", "--force", "--wait=false")
    assert namespace.wait_for_condition(job, "Complete")["launch"]["number"] == 1
    wait_until(lambda: not namespace.pods(), "its pods to go")
    assert (tmp_path / "runs").read_text() == "ran\n" * 2


def test_a_job_of_which_no_status_could_be_written(namespace: Namespace, tmp_path: Path):
    namespace.apply_shell_job("other", "true", suspend=True)
    (tmp_path / "go").touch()
    with status_writes_refused(namespace, "trainingjobs"):
        job = namespace.apply_job(**counting_job(tmp_path))
        namespace.wait_for_pods(job, 1)
        namespace.wait_until_pods_stop(job)
        namespace.kubectl("delete", "pods", "--all", "--wait=false")
        assert namespace.status(job) == {}
    namespace.wait_for_condition(job, "Complete")
    assert (tmp_path / "runs").read_text() == "ran\n"


def test_a_trial_that_is_deleted_before_its_sweep_has_heard(namespace: Namespace, tmp_path: Path):
    job = counting_job(tmp_path)
    job["shell"] += " ${params.x}"
    namespace.apply(sweep_document(grid_of([1], job=job)))
    [trial] = wait_until(lambda: namespace.get("tj")["items"], "its trial")
    name = trial["metadata"]["name"]
    with status_writes_refused(namespace, "sweeps"):
        (tmp_path / "go").touch()
        namespace.wait_for_condition(name, "Complete")
        namespace.kubectl("delete", "tj", name, "--wait=false")
    namespace.kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", "sw/tune", "--timeout=2m")
    assert namespace.get("sw", "tune")["status"]["best"]["id"] == name
    assert (tmp_path / "runs").read_text() == "ran\n"
    wait_until(lambda: not namespace.get("tj,pods")["items"], "the trial to go")


def test_a_trial_that_is_deleted_while_it_runs_is_tried_again(namespace: Namespace, tmp_path: Path):
    job = counting_job(tmp_path)
    job["shell"] += " ${params.x}"
    namespace.apply(sweep_document(grid_of([1], job=job)))
    [trial] = wait_until(lambda: namespace.get("tj")["items"], "its trial")
    name = trial["metadata"]["name"]
    namespace.wait_for_ranks(name, 1)
    namespace.kubectl("delete", "tj", name)
    wait_until(lambda: not namespace.pods_of(name), "its pod to go")
    (tmp_path / "go").touch()
    namespace.kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", "sw/tune", "--timeout=2m")
    assert namespace.get("sw", "tune")["status"]["best"]["tries"] == 2
