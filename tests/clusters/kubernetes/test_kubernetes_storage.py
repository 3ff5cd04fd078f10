"""Checkpoints and logs outlive pods and jobs, or the job is refused."""

import yaml
from harness import Muster, wait_until
from harness.kubernetes_namespace import UNTIL_RELEASED, Namespace, host_python
from harness.kubernetes_storage import Storage
from harness.sweeps import grid_of, sweep_document

BACKEND = ("--backend", "kubernetes")
SAVES = 'echo "weights $RANK" >"$MUSTER_CHECKPOINT_DIR/model$RANK"; echo saved'
ONE_MACHINE, SHARED = "ReadWriteOnce", "ReadWriteMany"


def test_by_default_checkpoints_outlive_pods_and_the_job(namespace: Namespace, storage: Storage):
    storage.offer(SHARED)
    script = f'cat "$MUSTER_CHECKPOINT_DIR/model0" && exit; [ $RANK = 1 ] || {{ {SAVES}; }}'
    script = f'[ "$MUSTER_ATTEMPT" = 1 ] || {{ {script}; }}; {SAVES}; {UNTIL_RELEASED}'
    job = namespace.apply_shell_job("job", script, nodes=2)
    namespace.wait_for_log(job, "saved", 2)
    namespace.kubectl("delete", "pods", "--all", "--wait=false")
    job_id = namespace.wait_for_condition(job, "Complete")["id"]
    namespace.wait_for_event(job, f"of the claim {job_id}")
    namespace.wait_until_pods_stop(job)
    namespace.edit(job, ttlSecondsAfterFinished=0)
    wait_until(lambda: not namespace.get("tj,pods,secrets")["items"], "all else to go")

    assert storage.claims()[job_id]["accessModes"] == [SHARED]
    kept = storage.folder_of(job_id) / job_id
    assert (kept / "checkpoints/model1").read_text() == "weights 1\n"
    assert (kept / "logs/launch-1-node-0.log").read_text() == "[rank 0] saved\n"
    assert (kept / "logs/launch-2-node-1.log").read_text() == "[rank 1] weights 0\n"


def test_a_named_class_is_mounted_at_the_checkpoint_dir(
    muster: Muster, namespace: Namespace, storage: Storage
):
    storage.offer(ONE_MACHINE, default=False)
    wanted = {"storage": {"size": "50Gi", "class": storage.name}}
    spec = namespace.shell_spec("echo w >/out/model", checkpointDir="/out", kubernetes=wanted)
    file = muster.job_file(**spec)
    job_id = muster("run", file, *BACKEND).id
    assert (storage.folder_of(job_id) / job_id / "checkpoints/model").read_text() == "w\n"
    rendered = {it["kind"]: it for it in yaml.safe_load_all(muster("render", file, *BACKEND).out)}
    claim = rendered["PersistentVolumeClaim"]["spec"]
    assert claim["resources"] == {"requests": {"storage": "50Gi"}}
    assert claim.items() <= storage.claims()[job_id].items()


def test_each_node_gets_a_claim_where_the_class_makes_disks(namespace: Namespace, storage: Storage):
    storage.offer(ONE_MACHINE, ONE_MACHINE, provisioner="ebs.csi.aws.com")
    job = namespace.apply_shell_job("job", SAVES, nodes=2)
    job_id = namespace.wait_for_condition(job, "Complete")["id"]
    namespace.wait_for_event(job, "UnsharedStorage")
    for node in (0, 1):
        saved = (storage.folder_of(f"{job_id}-{node}") / job_id / "checkpoints").iterdir()
        assert [path.name for path in saved] == [f"model{node}"]


def test_trials_share_a_given_claim_that_several_nodes_cannot(
    namespace: Namespace, storage: Storage
):
    storage.offer(ONE_MACHINE, default=False)
    storage.claim("work", ONE_MACHINE)
    given = {"storage": {"claim": "work"}}
    script = 'echo ${params.x} >"$MUSTER_CHECKPOINT_DIR/model"; echo loss=${params.x}'
    job = namespace.shell_spec(script, kubernetes=given)
    namespace.apply(sweep_document(grid_of([1, 2], 2, job=job)))
    namespace.kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", "sw/tune", "--timeout=2m")
    namespace.kubectl("delete", "sweep", "tune", "--cascade=foreground")
    models = storage.folder_of("work").glob("*/checkpoints/model")
    assert sorted(path.read_text() for path in models) == ["1\n", "2\n"]

    wide = namespace.apply_shell_job("wide", "true", nodes=2, kubernetes=given)
    assert "2 nodes cannot share it" in namespace.wait_for_condition(wide, "Failed")["message"]


def test_with_no_default_class_a_job_that_would_save_is_refused(
    muster: Muster, namespace: Namespace, storage: Storage
):
    verdict = namespace.wait_for_condition(namespace.apply_shell_job("a", SAVES), "Failed")[
        "verdict"
    ]
    assert "no default StorageClass" in verdict["message"]
    assert "kubernetes.storage" in verdict["hint"]
    file = muster.job_file(**namespace.shell_spec("true", checkpointDir="/out"))
    assert "{claim: NAME}" in muster("submit", file, *BACKEND, code=2).err
    assert namespace.pods() == []

    script = muster.write("work/train.sh", SAVES)
    in_image = {"command": ["sh", str(script)], "kubernetes": host_python(script.parent)}
    verdict = namespace.wait_for_condition(namespace.apply_job("b", **in_image), "Failed")[
        "verdict"
    ]
    assert verdict["message"].startswith(f"{script} would save")

    unseen = namespace.apply_shell_job("c", "touch /muster/job/checkpoints/model")
    assert "What it saved is lost" in namespace.wait_for_condition(unseen, "Complete")["message"]
    assert storage.claims() == {}
