"""References in paths and arguments, printed documents as job files, and odd homes."""

import hashlib
import json
import re
import tarfile

import pytest
import yaml
from harness import BIN, ROOT, Muster
from harness.sweeps import finish_sweep, grid_of, sweep_document

SHOW = {"command": ["echo", "${job.checkpointDir}"]}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("runs/${job.id}-${params.lr}", "{here}/runs/{id}-1e-3"),
        ("$SCRATCH/a", "{here}/s$x/a"),
        ("${SCRATCH}b/$OWN", "{here}/s$xb/own-{id}"),
        ("~/${job.nodes}", "{here}/1"),
        ("${params.root}/c", "{here}/r/c"),
        ("$$SCRATCH/$${job.id}", "{here}/$SCRATCH/${{job.id}}"),
    ],
)
def test_checkpoint_dir_takes_references(muster: Muster, written: str, expected: str):
    user = muster.with_env(SCRATCH=muster.folder / "s$x")
    spec = SHOW | {"params": {"lr": "1e-3", "root": f"{muster.folder}/r"}}
    result = user.run(checkpointDir=written, env={"OWN": "own-${job.id}"}, **spec)
    assert result.lines_of(0) == [expected.format(here=muster.folder, id=result.id)]
    assert (muster.home / "jobs" / result.id / "checkpoints").is_dir()


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        ({"checkpointDir": "$UNSET/a"}, "UNSET is not set"),
        ({"checkpointDir": "$EMPTY/a"}, "EMPTY is not set"),
        ({"checkpointDir": "a/${rank.global}"}, "all ranks share one folder"),
        ({"checkpointDir": "a/${job.name}"}, "has no value in this path"),
        ({"checkpointDir": "a/${params.lrr}"}, "`params` has no `lrr`"),
        ({"checkpointDir": "a/$(date)"}, "no shell runs"),
        ({"checkpointDir": "~other/a"}, "whose home"),
        ({"checkpointDir": "a/$HOME", "passEnv": ["HOME"]}, "never stored"),
        ({"checkpointDir": "$HOME", "backend": "kubernetes"}, "before the pods start"),
        ({"workingDir": "${job.id}"}, "has no value yet"),
        ({"ssh": {"host": "box", "dir": "$SCRATCH"}}, "takes no references"),
    ],
)
def test_a_path_that_has_no_value_is_refused(muster: Muster, spec: dict, says: str):
    assert says in muster.with_env(EMPTY="").run(command=["true"], code=2, **spec).err
    assert muster.job_ids() == []


def test_other_paths_take_params_and_variables(muster: Muster):
    muster.write("code/small.yaml", "size: 1")
    result = muster.with_env(CODE=muster.folder / "code").run(
        shell="cat ${job.configFile} small.yaml",
        params={"model": "small"},
        workingDir="$CODE",
        configFile={"path": "code/${params.model}.yaml", "set": {"size": 2}},
    )
    assert result.lines_of(0) == ["size: 2size: 1"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [("runs/${params.x}", "runs/{x}/{id}"), ("runs/${job.id}/", "runs/{id}")],
)
def test_each_trial_keeps_a_folder_of_its_own(muster: Muster, written: str, expected: str):
    shell = 'cd "$MUSTER_CHECKPOINT_DIR"; [ -e tried ] || { touch tried; kill -9 $PPID; exit; }'
    job = {"shell": shell + "; echo loss=${params.x}", "checkpointDir": written}
    trials = finish_sweep(muster, grid_of([1, 2], keepBest=1, job=job))["trials"]
    ids = [re.match(r".*?-\w{5}-\d", trial["id"])[0] for trial in trials]
    folders = [
        muster.folder / expected.format(x=x, id=id) for x, id in zip((1, 2), ids, strict=True)
    ]
    assert [trial["checkpointDir"] for trial in trials] == [str(folder) for folder in folders]
    assert [folder.exists() for folder in folders] == [True, False]


def test_a_scripts_own_references_reach_it(muster: Muster):
    muster.write("argv.py", "import sys; print(*sys.argv[1:])")
    own = ["lr=${params.lr}", "$${params.x}", "${job.name}", "${oc.env:HOME}", "${params.${x}}"]
    typed = " ".join(own)
    assert muster("run", "argv.py", *own, "${job.id}").lines_of(0) == [typed + " ${job.id}"]

    ours = ["${job.id}", "${params.given}"]
    result = muster("run", "--set", "params.given=7", "--", "python", "argv.py", *own, *ours)
    assert result.lines_of(0) == [f"{typed} {result.id} 7"]

    muster("init", "--", "python", "argv.py", *own)
    assert muster("run", "job.yaml").lines_of(0) == [typed]
    assert "`$${params.lr}`" in muster.run(command=["echo", own[0]], code=2).err


FROM_THE_CLUSTER = yaml.safe_load("""
annotations:
  kubectl.kubernetes.io/last-applied-configuration: '{"spec": {}}'
  muster.dev/cancel: now
  note: mine
creationTimestamp: "2026-01-05T10:00:00Z"
finalizers: [foregroundDeletion]
generateName: printed-
generation: 2
labels: {muster.dev/sweep: tune-k3f9a, muster.dev/trial: "3", team: a}
managedFields:
- fieldsV1: {"f:metadata": {"f:ownerReferences": {.: {}, 'k:{"uid":"1"}': {}}}}
namespace: default
ownerReferences: [{kind: Sweep, name: tune, uid: "1"}]
resourceVersion: "812"
uid: 0b1c2d3e-0000-4000-8000-000000000001
""")


@pytest.mark.parametrize("kind", ["TrainingJob", "Sweep"])
def test_what_kubectl_and_status_print_is_a_job_file(muster: Muster, kind: str):
    job = {"shell": "echo loss=1"}
    item = sweep_document(grid_of([1], job=job)) if kind == "Sweep" else muster.document(**job)
    item |= {"metadata": FROM_THE_CLUSTER, "status": {"phase": "Failed"}}
    listing = {"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": ""}}
    muster("run", "-", input=yaml.safe_dump(listing | {"items": [item]}))
    metadata = json.loads(muster("status", "printed", "-o", "json").out)["metadata"]
    assert (metadata["labels"], metadata["annotations"]) == ({"team": "a"}, {"note": "mine"})
    for printed in [muster("status", *it, "-o", "yaml").out for it in ([], ["printed"])]:
        muster("run", "-", input=printed)
    assert (
        "a list of 3 jobs"
        in muster("run", "-", input=muster("status", "-o", "json").out, code=2).err
    )


def test_the_probe_works_in_a_home_with_a_colon(muster: Muster):
    user = muster.with_env(MUSTER_HOME=muster.folder / "12:00", TMPDIR=muster.folder)
    muster.write("train.py", "import muster\nmuster.report(loss=0.5)\nraise KeyError('lost')\n")
    status = user.status(user.run(command=["python", "train.py"], code=1).id)
    assert status["metrics"] == {"loss": 0.5}
    assert "train.py:3" in status["verdict"]["location"]


def test_an_image_is_built_where_docker_has_no_daemon(muster: Muster):
    for builder in ("buildah", "podman", "docker"):
        muster.write(f"bin/{builder}", "#!/bin/sh\necho cannot connect >&2; exit 1\n", 0o755)
    user = muster.with_env(PATH=f"{muster.folder}/bin:{muster.env['PATH']}")
    user.execute([ROOT / "scripts/build-images.sh", BIN, "out", "muster"])
    with tarfile.open(muster.folder / "out/muster-image.tar") as image:
        [manifest] = json.load(image.extractfile("manifest.json"))
        config = json.load(image.extractfile(manifest["Config"]))
        layer = image.extractfile(manifest["Layers"][0])
        digest = hashlib.file_digest(layer, "sha256").hexdigest()
        layer.seek(0)
        names = tarfile.open(fileobj=layer).getnames()  # noqa: SIM115
    assert manifest["RepoTags"] == ["localhost/muster:dev"]
    assert config["rootfs"]["diff_ids"] == [f"sha256:{digest}"]
    assert "." + config["config"]["Entrypoint"][0] in names
