"""`muster import`, from Kubeflow's PyTorchJob."""

import copy
import json
from typing import Any

import jsonschema
import pytest
import yaml
from harness import ROOT, Document, Muster

GPUS = "nvidia.com/gpu"


def pytorchjob(roles: dict[str, int] | None = None, spec: Document | None = None, **container: Any):
    container = {"name": "pytorch", "image": "lab/train:1"} | container
    template = {"spec": {"containers": [container]}}
    replicas = {
        role: {"replicas": count, "restartPolicy": "Never", "template": copy.deepcopy(template)}
        for role, count in (roles or {"Master": 1, "Worker": 1}).items()
    }
    head = {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": {"name": "old"}}
    return head | {"spec": {"pytorchReplicaSpecs": replicas} | (spec or {})}


def convert(muster: Muster, manifest: Document, *options: str) -> tuple[Document, str]:
    """The job and the notes. It is valid to muster and to the CRD."""
    result = muster("import", *options, "-", input=yaml.safe_dump(manifest, sort_keys=False))
    muster("validate", "-", input=result.out)
    job = yaml.safe_load(result.out)
    crd = yaml.safe_load((ROOT / "charts/muster/files/trainingjob.crd.yaml").read_text())
    jsonschema.validate(job, crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"])
    return job, result.err


def test_the_example_whole(muster: Muster):
    result = muster("import", ROOT / "examples/pytorchjob.yaml")
    assert yaml.safe_load(result.out) == Muster.document(
        "resnet",
        backend="kubernetes",
        nodes=2,
        command=["torchrun", "train.py"],
        launch="node",
        ranksPerNode=2,
        gpusPerRank=1,
        env={"EPOCHS": "3"},
        failurePolicy={"maxRestarts": 2},
        kubernetes={"image": "pytorch/pytorch:latest"},
    )
    note = "command: `--rdzv-backend=c10d` is left out"
    assert note in result.err
    assert f"#   {note}" in result.out


@pytest.mark.parametrize(
    ("container", "processes", "expected"),
    [
        ({"command": ["python", "t.py"]}, None, (None, 1, None)),
        ({"command": ["python", "t.py"], "resources": {"limits": {GPUS: 2}}}, None, (None, 1, 2)),
        (
            {"command": ["torchrun", "t.py"], "resources": {"limits": {GPUS: 4}}},
            None,
            ("node", 4, 1),
        ),
        ({"command": ["torchrun", "t.py"]}, "auto", ("node", 1, None)),
        (
            {"command": ["torchrun"], "args": ["--nproc_per_node", "3", "t.py"]},
            "2",
            ("node", 3, None),
        ),
        (
            {"command": ["torchrun", "t.py"], "resources": {"limits": {"amd.com/gpu": 2}}},
            None,
            ("node", 2, 1),
        ),
        ({"command": ["./run.sh"], "resources": {"limits": {GPUS: "8"}}}, "4", ("node", 4, 2)),
    ],
)
def test_ranks_are_started_once(muster: Muster, container, processes, expected):
    spec = {"nprocPerNode": processes} if processes else {}
    job, _ = convert(muster, pytorchjob({"Master": 1, "Worker": 3}, spec, **container))
    got = job["spec"]
    assert got["nodes"] == 4
    assert (got.get("launch"), got["ranksPerNode"], got.get("gpusPerRank")) == expected
    assert not any(word.startswith("--nproc") for word in got["command"])


def test_an_elastic_range_reaches_up_to_the_replicas(muster: Muster):
    elastic = {"minReplicas": 1, "maxReplicas": 8, "maxRestarts": 5, "metrics": [{"type": "Pods"}]}
    manifest = pytorchjob({"Worker": 3}, {"elasticPolicy": elastic}, command=["torchrun", "t.py"])
    job, notes = convert(muster, manifest)
    assert (job["spec"]["nodes"], job["spec"]["failurePolicy"]) == (3, {"maxRestarts": 5})
    assert job["spec"]["minNodes"] == 1 and "never grows beyond 3" in notes
    assert "elasticPolicy.metrics" in notes


def test_an_entrypoint_is_asked_for(muster: Muster):
    manifest = pytorchjob(args=["--lr", 0.1, "no"])
    refused = muster("import", muster.write("old.yaml", yaml.safe_dump(manifest)), code=2)
    assert refused.out == ""
    assert "old.yaml:" in refused.err
    assert "entrypoint of `lab/train:1`" in refused.err
    assert "--command" in refused.err
    job, _ = convert(muster, manifest, "--command", "python '/my app/t.py'")
    assert job["spec"]["command"] == ["python", "/my app/t.py", "--lr", "0.1", "no"]
    job, _ = convert(muster, manifest, "--command", "cd / && echo $PWD")
    assert printed_by(muster, job) == ["/ --lr 0.1 no"]
    lossy = muster("import", "old.yaml", "--command", "cd / && echo # later", code=2)
    assert "the manifest's `args`" in lossy.err


def printed_by(muster: Muster, job: Document) -> list[str]:
    del job["spec"]["kubernetes"]
    return muster("run", "--backend", "local", "-", input=json.dumps(job)).lines_of(1)


def test_variables_are_expanded_as_kubernetes_did_and_text_stays_text(muster: Muster):
    words = ["r$(RANK)", "$(DATA)/x", "$$(RANK)", "$(touch pwned)", "a'b; `c`", ""]
    env = [{"name": "DATA", "value": "/my data"}]
    job, _ = convert(muster, pytorchjob(command=["printf", "<%s>\\n", *words], env=env))
    shown = ["r1", "/my data/x", "$(RANK)", "$(touch pwned)", "a'b; `c`", ""]
    assert printed_by(muster, job) == [f"<{word}>" for word in shown]


def test_a_launcher_in_a_script_keeps_its_idea_of_the_nodes(muster: Muster):
    muster.write("torchrun", '#!/bin/sh\necho "$@"\n', 0o755)
    script = (
        "N=$WORLD_SIZE; WORLD_SIZE=$((WORLD_SIZE * 8))\n"
        "./torchrun --nnodes=$N --node_rank=$(RANK) --master_addr old-master-0 --nproc_per_node=$NP"
        " t.py $((RANK)) $WORLD_SIZE '$RANK'"
    )
    env = [{"name": "NP", "value": "1"}]
    job, notes = convert(muster, pytorchjob(command=["sh", "-c", script], env=env))
    flags = "--nnodes=2 --node_rank=1 --master_addr old-master-0 --nproc_per_node=1"
    assert printed_by(muster, job) == [f"{flags} t.py 1 16 $RANK"]
    assert "RANK, the pod's number, now comes from NODE_RANK" in notes
    assert "take torchrun's --master-addr out of the script" in notes


def test_variables_that_give_the_count_or_come_from_elsewhere(muster: Muster):
    command = ["torchrun", "--nproc_per_node=$(NP)", "t.py", "--data=$(DATA)"]
    given = {"command": command, "resources": {"limits": {GPUS: 8}}}
    job, _ = convert(muster, pytorchjob(env=[{"name": "NP", "value": "2"}], **given))
    assert (job["spec"]["ranksPerNode"], job["spec"]["gpusPerRank"]) == (2, 4)
    job, notes = convert(muster, pytorchjob(envFrom=[{"configMapRef": {"name": "a"}}], **given))
    assert "`$(NP)`, is not known" in notes
    assert job["spec"]["shell"].endswith('"${DATA}"')


def test_the_pod_and_the_policies_are_kept_or_listed(muster: Muster):
    secret = {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "a"}}}
    policy = {
        "activeDeadlineSeconds": 5400,
        "ttlSecondsAfterFinished": 60,
        "suspend": True,
        "managedBy": "kueue.x-k8s.io/multikueue",
        "schedulingPolicy": {"priorityClass": "high", "queue": "volcano"},
    }
    manifest = pytorchjob(
        spec={"runPolicy": policy, "novelty": 1},
        command=["python", "t.py"],
        env=[secret, {"name": "MASTER_PORT", "value": "23456"}],
        ports=[{"name": "pytorchjob-port", "containerPort": 23456}],
        resources={"requests": {"cpu": "500m"}},
    )
    manifest["metadata"] |= {"namespace": "lab", "labels": {"kueue.x-k8s.io/queue-name": "q"}}
    roles = manifest["spec"]["pytorchReplicaSpecs"]
    roles["Master"]["template"]["spec"]["containers"].append({"name": "proxy", "image": "p"})
    roles["Worker"]["template"]["spec"]["nodeSelector"] = {"pool": "spot"}
    job, notes = convert(muster, manifest)
    spec = job["spec"]
    assert job["metadata"] == {"name": "old", "namespace": "lab"}
    assert (spec["timeLimit"], spec["ttlSecondsAfterFinished"], spec["suspend"]) == (
        "1h30m",
        60,
        True,
    )
    worker = {"name": "worker", "env": [secret], "resources": {"requests": {"cpu": "500m"}}}
    pod = {"containers": [worker, {"name": "proxy", "image": "p"}], "priorityClassName": "high"}
    assert spec["kubernetes"] == {
        "image": "lab/train:1",
        "queue": "q",
        "podTemplate": {"spec": pod},
    }
    for lost in ("managedBy", "schedulingPolicy.queue", "novelty", "MASTER_PORT", "nodeSelector"):
        assert f"{lost}: " in notes


def test_other_documents_in_the_file_are_listed(muster: Muster):
    claim = {"kind": "PersistentVolumeClaim", "metadata": {"name": "data\nspec: broken"}}
    text = yaml.safe_dump_all([claim, pytorchjob(command=["python", "t.py"])])
    result = muster("import", "-", input=text)
    assert "PersistentVolumeClaim data" in result.err
    assert yaml.safe_load(result.out)["spec"]["nodes"] == 2


@pytest.mark.parametrize(
    ("manifest", "advice"),
    [
        (Muster.document(command=["true"]), "has no PyTorchJob, but a `TrainingJob`"),
        (pytorchjob({"Chief": 1}), "call it Master or Worker"),
        (pytorchjob({"Worker": "many"}), "expected a whole number"),
        (pytorchjob({"Worker": 0}), "there are no pods"),
        (pytorchjob(command="python t.py"), "expected a list of words"),
        (pytorchjob(command=["python"], image=None), "needs an image"),
    ],
)
def test_a_bad_manifest_is_refused_with_a_fix(muster: Muster, manifest: Document, advice: str):
    result = muster("import", "-", input=yaml.safe_dump(manifest), code=2)
    assert advice in result.err
    assert "fix: " in result.err
    assert result.out == ""


def test_running_one_points_to_import(muster: Muster):
    assert "`muster import`" in muster("run", ROOT / "examples/pytorchjob.yaml", code=2).err
