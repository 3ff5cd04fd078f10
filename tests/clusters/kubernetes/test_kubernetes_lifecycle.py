"""Every wait is explained, and every ending leaves nothing running."""

import json

import pytest
from harness import Muster
from harness.kubernetes_namespace import (
    GATED,
    UNTIL_RELEASED,
    UNTIL_SECOND_ATTEMPT,
    Namespace,
    condition_of,
    names_of,
    uids_of,
)
from harness.waiting import wait_until


@pytest.mark.slow
def test_waits_for_the_scheduler_and_for_an_image(namespace: Namespace):
    missing = {"image": "localhost/missing:1"}
    namespace.apply_shell_job("nowhere", "true", nodes=2, pod={"nodeSelector": {"pool": "none"}})
    namespace.apply_shell_job("pulling", "true", kubernetes=missing)
    namespace.apply_shell_job(
        "gives-up", "true", kubernetes=missing, failurePolicy={"startTimeout": "3s"}
    )
    status = namespace.wait_for_message("nowhere", "didn't match Pod's node affinity/selector")
    assert status["phase"] == "Pending"
    status = namespace.wait_for_message("pulling", "cannot pull the image localhost/missing:1")
    assert status["phase"] == "Pending"
    verdict = namespace.wait_for_condition("gives-up", "Failed")["verdict"]
    assert verdict["reason"] == "LaunchFailed"
    assert "did not start within 3s" in verdict["message"]
    namespace.wait_until_pods_stop("gives-up")


@pytest.mark.slow
def test_a_half_placed_gang_is_queued_again_for_nothing(namespace: Namespace):
    policy = {"startTimeout": "3s", "maxDisruptions": 0}
    job = namespace.apply_shell_job("job", "true", nodes=2, pod=GATED, failurePolicy=policy)
    leader, straggler = names_of(namespace.wait_for_pods(job, 2))
    namespace.admit(leader)
    second = names_of(namespace.wait_for_pods(job, 2, launch=2))
    status = namespace.wait_for_message(job, f"{second[0]} waits at the scheduling gate")
    assert (status["phase"], status["restarts"], status["disruptions"]) == ("Pending", 0, 0)
    wait_until(lambda: not {leader, straggler} & set(names_of(namespace.pods())), "old pods to go")


def test_a_node_missing_from_the_roll_call_is_named(namespace: Namespace):
    index = {"fieldRef": {"fieldPath": "metadata.labels['muster.dev/node']"}}
    stuck = {
        "name": "stuck",
        "image": namespace.shell_image,
        "command": ["sh", "-c", f'[ "$INDEX" = 0 ] || {UNTIL_RELEASED}'],
        "env": [{"name": "INDEX", "valueFrom": index}],
    }
    job = namespace.apply_shell_job("job", "true", nodes=2, pod={"initContainers": [stuck]})
    late = names_of(namespace.wait_for_pods(job, 2))[1]
    namespace.wait_for_message(job, f"Pod {late} waits for its init container stuck")
    wait_until(
        lambda: namespace.kubectl("exec", late, "-c", "stuck", "--", "true", code=None).code == 0,
        "the init container to run",
    )
    namespace.kubectl("exec", late, "-c", "stuck", "--", "touch", "/tmp/released", code=None)
    namespace.wait_for_condition(job, "Complete")


def test_restricted_admission_refuses_one_job_and_admits_another(namespace: Namespace):
    namespace.enforce_restricted()
    as_nobody = {
        "runAsNonRoot": True,
        "runAsUser": 1234,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    confined = {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    worker = {"name": "worker", "securityContext": confined}
    pod = {"securityContext": as_nobody, "containers": [worker]}
    script = (
        '[ "$(id -u) $USER" = "1234 muster" ] && mktemp && touch ~/a "$MUSTER_CHECKPOINT_DIR/a"'
    )
    namespace.apply_shell_job(
        "admitted", script, nodes=2, pod=pod, kubernetes={"storage": {"ephemeral": True}}
    )
    namespace.wait_for_condition("admitted", "Complete")
    as_root = {"securityContext": {"runAsUser": 0}}
    namespace.apply_shell_job("refused", '[ "$(id -u)" = 0 ]', pod=as_root)
    assert namespace.wait_for_message("refused", "violates PodSecurity")["phase"] == "Pending"
    namespace.wait_for_event("refused", "violates PodSecurity")
    namespace.kubectl("label", "namespace", namespace.name, "pod-security.kubernetes.io/enforce-")
    namespace.wait_for_condition("refused", "Complete")


def test_jobs_that_cannot_start_say_why(namespace: Namespace):
    def worker(**fields: object) -> dict:
        return {"containers": [{"name": "worker", **fields}]}

    broken = {"name": "fetch", "image": namespace.shell_image, "command": ["sh", "-c", "exit 7"]}
    cases = {
        "no-volume": ("absent", worker(volumeMounts=[{"name": "absent", "mountPath": "/a"}])),
        "wrong-type": ("tolerations", {"tolerations": "all"}),
        "misspelt": ("nodeSelecter", {"nodeSelecter": {"pool": "gpu"}}),
        "own-command": ("command", worker(command=["true"])),
        "init-fails": ("fetch with exit code 7", {"initContainers": [broken]}),
    }
    for job, (_, pod) in cases.items():
        namespace.apply_shell_job(job, "true", pod=pod)
    namespace.apply_shell_job("no-param", "echo ${params.rate}")
    namespace.apply_job("no-program", command=["nope"], kubernetes={"image": namespace.shell_image})
    named = {job: text for job, (text, _) in cases.items()}
    for job, text in (named | {"no-param": "rate", "no-program": "nope"}).items():
        verdict = namespace.wait_for_condition(job, "Failed")["verdict"]
        assert verdict["reason"] == "LaunchFailed", job
        assert text in verdict["message"]


def test_out_of_memory(namespace: Namespace):
    job = namespace.apply_shell_job(
        "job", "exec dd if=/dev/zero of=/dev/null bs=512M count=1", memoryPerRank="64Mi"
    )
    assert namespace.wait_for_condition(job, "Failed")["verdict"]["reason"] == "OutOfMemory"


def test_sidecars_stop_with_the_job_and_logs_stay(namespace: Namespace):
    command = ["sh", "-c", "trap exit TERM; echo beside; sleep 3600 & wait"]
    pod = {"containers": [{"name": "sidecar", "image": namespace.shell_image, "command": command}]}
    endings = {"Complete": "true", "Failed": "false"}
    for condition, program in endings.items():
        namespace.apply_shell_job(condition.lower(), f"echo last words; {program}", pod=pod)
    for condition in endings:
        job = condition.lower()
        status = namespace.wait_for_condition(job, condition)
        namespace.wait_until_pods_stop(job)
        assert "[rank 0] last words" in namespace.logs(job)
        assert namespace.status(job) == status


def test_suspend_resume_and_time_to_live(namespace: Namespace):
    job = namespace.apply_shell_job("job", UNTIL_SECOND_ATTEMPT, nodes=2, suspend=True)
    assert namespace.wait_for_condition(job, "Suspended")["observedGeneration"] == 1
    assert not namespace.pods()
    namespace.edit(job, suspend=False)
    namespace.wait_for_ranks(job, 2)
    namespace.edit(job, suspend=True)
    status = namespace.wait_for_condition(job, "Suspended")
    assert status["observedGeneration"] == 3
    assert condition_of(status, "Suspended")["observedGeneration"] == 3
    assert status["ready"] == "0/2"
    wait_until(lambda: not namespace.pods(), "a suspended job's pods to go")
    namespace.edit(job, suspend=False)
    status = namespace.wait_for_condition(job, "Complete")
    assert (status["restarts"], status["disruptions"]) == (0, 0)
    assert condition_of(status, "Suspended")["status"] == "False"
    namespace.edit(job, ttlSecondsAfterFinished=1)
    wait_until(lambda: not namespace.get("tj,pods,services,secrets")["items"], "all of it to go")


def test_deletion_takes_all_of_a_jobs_objects(namespace: Namespace):
    namespace.apply_shell_job("deleted", "sleep 3600", nodes=2)
    namespace.wait_for_ranks("deleted", 2)
    namespace.kubectl("delete", "tj", "deleted", "--cascade=foreground")
    selector = "--selector=app.kubernetes.io/instance=deleted"
    assert not namespace.get("pods,services,secrets", selector)["items"]


def test_edits_are_rejected_or_harmless(namespace: Namespace):
    pod = {"priorityClassName": ""}
    job = namespace.apply_shell_job("job", UNTIL_RELEASED, params={"lr": 0.1}, pod=pod)
    namespace.wait_for_ranks(job, 1)
    pods = uids_of(namespace.pods())
    for field, value in [
        ("nodes", 2),
        ("shell", "true"),
        ("params", {"lr": 0.2}),
        ("params", {"depth": 3}),
        ("params", None),
        ("kubernetes", {"podTemplate": {"spec": {"priorityClassName": "high"}}}),
    ]:
        assert f"{field} cannot change" in namespace.edit(job, code=1, **{field: value}).err
    namespace.kubectl("label", "tj", job, "muster.dev/name=renamed", "team=vision")
    namespace.release(job)
    namespace.wait_for_condition(job, "Complete")
    assert uids_of(namespace.pods()) == pods


def test_the_api_server_refuses_a_wrong_spec(namespace: Namespace):
    good = namespace.shell_spec("true")
    for spec, said in [
        (good | {"command": ["true"]}, "exactly one of command, shell and runtime"),
        ({"shell": "true"}, "set kubernetes.image"),
        (good | {"nodes": 4096, "ranksPerNode": 64}, "nodes times ranksPerNode"),
        (good | {"gpuVisibility": "rank"}, "needs gpusPerRank"),
        (good | {"nodes": 0}, "spec.nodes"),
        (good | {"replicas": 2}, "spec.replicas"),
    ]:
        assert said in namespace.apply(Muster.document(**spec), code=1).err


def test_a_large_job_is_summarised_culprit_first(namespace: Namespace):
    script = f'[ "$RANK" != 37 ] && exec sleep 3600; {UNTIL_RELEASED}; exit 1'
    job = namespace.apply_shell_job("job", script, nodes=2, ranksPerNode=20)
    assert len(namespace.wait_for_ranks(job, 40)["ranks"]) == 32
    namespace.edit(job, ttlSecondsAfterFinished=3600)
    status = namespace.wait_for_status(job, lambda status: status["observedGeneration"] == 2)
    assert status["ready"] == "40/40"
    namespace.release(job)
    status = namespace.wait_for_condition(job, "Failed")
    assert (status["verdict"]["culprits"], status["ready"]) == ([37], "0/40")
    assert 37 in [rank["rank"] for rank in status["ranks"]]
    assert len(json.dumps(status)) < 16_000
