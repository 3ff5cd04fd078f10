"""The operator's REST API, and other ways to run it."""

import base64
import itertools
import json
import re
import time

import pytest
from harness import Muster
from harness.certificates import Authority
from harness.kubernetes import Cluster, LocalCluster
from harness.kubernetes_namespace import UNTIL_RELEASED, Namespace
from harness.kubernetes_operator import Operator
from harness.waiting import wait_until


def test_callers_see_what_kubernetes_would_show_them(
    cluster: Cluster, operator: Operator, namespace: Namespace
):
    job = namespace.apply_shell_job("ours", 'echo "hello $RANK"', nodes=2)
    neighbour = Namespace.create(cluster)
    try:
        neighbour.apply_shell_job("theirs", "true", suspend=True)
        theirs = neighbour.wait_for_phase("theirs", "Suspended")["id"]
        viewer, nobody = namespace.token_for("viewer", "view"), namespace.token_for("nobody")
        ours = namespace.wait_for_condition(job, "Complete")["id"]
        for token, path, code in [
            ("", "/v1/jobs", 401),
            ("forged", "/v1/jobs", 401),
            (nobody, "/v1/jobs", 403),
            (nobody, f"/v1/jobs/{ours}/logs", 403),
            (viewer, f"/v1/jobs?namespace={neighbour.name}", 403),
            (viewer, f"/v1/jobs/{theirs}", 404),
            (viewer, f"/v1/jobs/{theirs}/events", 404),
        ]:
            assert operator.request("GET", path, token=token).status == code, path
        listing = operator.request("GET", "/v1/jobs", token=viewer).json()["items"]
        assert [each["status"]["id"] for each in listing] == [ours]
    finally:
        neighbour.delete()

    def get(path: str) -> str:
        return operator.request("GET", f"/v1/jobs/{path}", token=viewer).text

    assert json.loads(get(job))["status"]["phase"] == "Succeeded"
    assert get(f"{job}/logs?rank=1&follow=true") == "hello 1\n"
    namespace.wait_for_event(job, "Succeeded")
    events = [json.loads(line) for line in get(f"{ours}/events?follow=true").splitlines()]
    assert events[-1]["reason"] == "Succeeded"


def test_no_token_is_taken_in_the_clear_from_another_host(
    local_cluster: LocalCluster, operator: Operator, namespace: Namespace
):
    token = namespace.token_for("viewer", "view")
    url = f"http://{operator.pods()[0]['status']['podIP']}:8470"
    curl = ["curl", "--silent", "--noproxy", "*"]
    path = f"/v1/jobs?namespace={namespace.name}"
    refusal = local_cluster.execute(*curl, "--header", f"Authorization: Bearer {token}", url + path)
    assert json.loads(refusal.out)["status"] == 403
    assert "muster_jobs" in local_cluster.execute(*curl, f"{url}/metrics").out
    assert operator.request("GET", path, token=token).status == 200


def test_openapi_and_metrics_need_no_token(operator: Operator, namespace: Namespace):
    namespace.wait_for_phase(namespace.apply_shell_job("job", "true", suspend=True), "Suspended")
    paths = operator.request("GET", "/openapi.json").json()["paths"]
    assert set(paths["/v1/jobs"]) == {"get"}
    assert "/v1/jobs/{id}/logs" in paths
    metrics = operator.request("GET", "/metrics").text
    assert re.search(r'^muster_jobs\{phase="Suspended"\} [1-9]', metrics, re.MULTILINE)
    assert re.search(r"^muster_operator_api_writes_total [1-9]", metrics, re.MULTILINE)


def test_only_the_current_launch_may_report(operator: Operator, namespace: Namespace):
    job = namespace.apply_shell_job("job", UNTIL_RELEASED)
    job_id = namespace.wait_for_ranks(job, 1)["id"]
    namespace.kubectl("delete", "pods", "--all", "--wait=false")
    namespace.wait_for_pods(job, 1, launch=2)
    status = namespace.wait_for_ranks(job, 1)
    token = base64.b64decode(namespace.get("secret", job_id)["data"]["token"]).decode()
    ended = status | {"phase": "Failed"}
    report = {"format": 1, "launch": 1, "sequence": 1_000_000, "status": ended}
    path = f"/v1/jobs/{job_id}/status"
    assert operator.request("PUT", path, report, token).status == 409
    editor = namespace.token_for("editor", "edit")
    assert operator.request("PUT", path, report | {"launch": 2}, editor).status == 401
    namespace.release(job)
    namespace.wait_for_condition(job, "Complete")


def test_with_tls_callers_need_it_and_leaders_do_not(
    muster: Muster, operator: Operator, namespace: Namespace
):
    authority = Authority(muster.folder / "authority")
    certificate, key = authority.issue()
    secret = ["secret", "tls", f"tls-{namespace.name}", f"--cert={certificate}", f"--key={key}"]
    operator.namespace.kubectl("create", *secret)
    operator.install(f"tls.secretName={secret[2]}")
    try:
        job = namespace.apply_shell_job("job", UNTIL_RELEASED, env={"HF_TOKEN": "hunter2-hunter2"})
        namespace.wait_for_ranks(job, 1)  # which only its leader's reports tell
        viewer = namespace.token_for("viewer", "view")
        assert operator.request("GET", "/v1/jobs", token=viewer).status == 403
        curl = ["curl", "--silent", "--fail", "--noproxy", "*", "--cacert", authority.certificate]
        curl += ["--header", f"Authorization: Bearer {viewer}"]
        shown = [muster("status", job, "--backend", "kubernetes", "-o", "json").out]
        for path in ("/v1/jobs", f"/v1/jobs/{job}"):
            with operator.forward() as url:
                shown.append(muster.execute([*curl, url.replace("http", "https") + path]).out)
        for text in shown:
            assert "HF_TOKEN" in text and "hunter2" not in text
    finally:
        operator.install()


@pytest.mark.slow
def test_a_confined_operator(cluster: Cluster, operator: Operator, namespace: Namespace):
    outside = Namespace.create(cluster)
    try:
        with operator.absent():
            confined = Operator(cluster, namespace.name + "-ops", "muster-confined")
            confined.install(f"watchNamespace={namespace.name}", "crds.enabled=false")
            try:
                outside.apply_shell_job("job", "true", suspend=True)
                job = namespace.apply_shell_job("job", UNTIL_RELEASED)
                namespace.wait_for_ranks(job, 1)
                namespace.release(job)
                namespace.wait_for_condition(job, "Complete")
                assert outside.status("job") == {}
            finally:
                confined.uninstall()
    finally:
        outside.delete()


@pytest.mark.usefixtures("local_cluster")
@pytest.mark.slow
def test_an_operator_outside_the_cluster(muster: Muster, operator: Operator, namespace: Namespace):
    with operator.absent():
        running = muster.start("operator", "--namespace", namespace.name, "--listen", "127.0.0.1:0")
        try:
            job = namespace.apply_shell_job("job", "echo no such shard >&2; exit 3")
            verdict = namespace.wait_for_condition(job, "Failed")["verdict"]
            assert "no such shard" in json.dumps(verdict)
        finally:
            running.process.terminate()
        running.finish()
    assert namespace.get("lease", "muster")["spec"]["holderIdentity"] == ""


def test_an_expired_watch_is_listed_again(
    local_cluster: LocalCluster, operator: Operator, namespace: Namespace
):
    def set_categories(categories: list[str] | None) -> None:
        change = json.dumps({"spec": {"names": {"categories": categories}}})
        local_cluster.kubectl("patch", "crd/trainingjobs.muster.dev", "--type=merge", "-p", change)

    def expiries() -> int:
        return operator.log().count("too old resource version")

    def expire_the_watch() -> bool:
        # A changed CRD gets a new cache with no history. A bookmark may bridge the gap.
        set_categories([f"test-{next(numbers)}"])
        time.sleep(2)
        return expiries() > before

    numbers, before = itertools.count(), expiries()
    try:
        wait_until(expire_the_watch, "the operator's watch to expire")
    finally:
        set_categories(None)
    namespace.wait_for_phase(namespace.apply_shell_job("job", "true", suspend=True), "Suspended")
