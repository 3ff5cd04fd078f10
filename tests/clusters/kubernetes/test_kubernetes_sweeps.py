"""Sweeps, and the TrainingJobs that they own."""

from harness import Document, Muster, wait_until
from harness.kubernetes_namespace import Namespace, names_of
from harness.kubernetes_operator import Operator
from harness.muster import FINAL_PHASES
from harness.sweeps import PORTABLE, check_portable, grid_of, phases, sweep_document, sweep_file

BACKEND = ("--backend", "kubernetes")


def wait_for(namespace: Namespace, name: str, condition) -> Document:
    def look() -> Document | None:
        status = namespace.get("sweep", name).get("status")
        return status if status and condition(status) else None

    return wait_until(look, lambda: f"a change in {namespace.get('sweep', name)}")


def has_ended(status: Document) -> bool:
    return status["phase"] in FINAL_PHASES


def test_the_portable_file(muster: Muster, namespace: Namespace, operator: Operator):
    namespace.apply(PORTABLE)
    wait_for(namespace, "portable", lambda it: it["trials"])
    with operator.absent(killed=True):
        pass
    status = wait_for(namespace, "portable", has_ended)
    check_portable(status)
    assert sorted(names_of(namespace.get("tj")["items"])) == [it["id"] for it in status["trials"]]
    assert "6/6" in namespace.kubectl("get", "sw").out
    assert "[trial 3] [rank 0] loss=0\n" in muster("logs", "portable", *BACKEND).out
    assert muster("metrics", status["best"]["id"], *BACKEND).out.endswith("loss=0\n")

    token = namespace.token_for("reader", "view")
    answer = operator.request("GET", f"/v1/sweeps/portable?namespace={namespace.name}", token=token)
    assert answer.json()["status"]["best"]["id"] == status["best"]["id"]
    namespace.kubectl("delete", "sweep", "portable")
    wait_until(lambda: not namespace.get("tj,pods")["items"], "its jobs and pods to go")


def test_asha_and_cancel_from_the_command_line(muster: Muster, namespace: Namespace):
    job = namespace.shell_spec("echo loss=${params.x} ${#KEY}; sleep 3600", passEnv=["KEY"])
    spec = grid_of([1, 2], 2, job=job, earlyStopping={"asha": {"maxReports": 3}})
    # Or the worse might come to the first comparison alone.
    spec["job"]["shell"] = (
        "[ ${params.x} = 1 ] || until [ -e /tmp/released ]; do sleep 0.2; done; " + job["shell"]
    )
    sweep = muster.with_env(KEY="abc")("submit", sweep_file(muster, spec), *BACKEND).out.strip()
    status = wait_for(namespace, "tune", lambda it: "best" in it and phases(it) == ["Running"] * 2)
    namespace.release(status["trials"][1]["id"])
    wait_for(namespace, "tune", lambda it: phases(it) == ["Running", "Stopped"])
    assert "loss=1 3" in namespace.logs(status["trials"][0]["id"])
    muster("cancel", sweep, *BACKEND)
    assert "Cancelled" in muster("status", "tune", *BACKEND).out


def test_a_space_that_the_crd_cannot_check_is_refused_in_the_status(namespace: Namespace):
    spec = grid_of([1], job=namespace.shell_spec("true")) | {"space": {"x": {"choise": [1]}}}
    namespace.apply(sweep_document(spec))
    assert "did you mean `choice`?" in wait_for(namespace, "tune", has_ended)["message"]
