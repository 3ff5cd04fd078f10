"""An imported PyTorchJob, and `muster doctor`."""

import json
import re
from pathlib import Path

import pytest
import yaml
from harness import ROOT, Muster
from harness.doctor import examine
from harness.kubernetes_namespace import Namespace, host_python, on_separate_nodes
from harness.manual import TRAIN, as_document, examples

pytestmark = pytest.mark.usefixtures("local_cluster")


def test_an_imported_pytorchjob_trains(muster: Muster, namespace: Namespace):
    manifest = yaml.safe_load((ROOT / "examples/pytorchjob.yaml").read_text())
    ours = on_separate_nodes(host_python())
    ours["podTemplate"]["spec"]["containers"][0] |= {
        "name": "pytorch",
        "image": ours["image"],
        "command": ["python", "-m", "torch.distributed.run", "--rdzv_backend=c10d"],
        "args": [str(ROOT / "examples/ddp.py")],
    }
    manifest["spec"]["nprocPerNode"] = "1"
    for role in manifest["spec"]["pytorchReplicaSpecs"].values():
        role["template"] = ours["podTemplate"]
    namespace.apply(muster.write("job.yaml", muster("import", "-", input=json.dumps(manifest)).out))
    status = namespace.wait_for_condition("resnet", "Complete", 500)
    assert (status["restarts"], status.get("warnings", [])) == (0, [])
    namespace.wait_until_pods_stop("resnet")
    weights = dict(re.findall(r"rank (\d) of 2: weights=(\S+)", namespace.logs("resnet")))
    assert weights["0"] == weights["1"]


def test_a_launcher_is_run_once_in_each_pod(namespace: Namespace):
    script = "torchrun() { echo ranks: $PET_NPROC_PER_NODE; }\ntorchrun train.py"
    job = namespace.apply_shell_job("launched", script, ranksPerNode=3)
    namespace.wait_for_condition(job, "Complete")
    namespace.wait_until_pods_stop(job)
    assert re.findall("ranks: .*", namespace.logs(job)) == ["ranks: 3"]


def test_doctor(muster: Muster, namespace: Namespace):
    found = examine(muster, "--backend", "kubernetes", code=1)
    assert found["Kubernetes"]["health"] == "ok"
    assert "kubernetes.image" in found["all-reduce"]["fix"]

    file = muster.job_file(command=["python"], nodes=2, kubernetes=on_separate_nodes(host_python()))
    found = examine(muster, file, "--backend", "kubernetes")
    assert found["all-reduce"]["what"].startswith("2 ranks on 2 nodes")
    assert len(found["PyTorch"]["nodes"]) == 2

    config = json.loads(Path(muster.env["KUBECONFIG"]).read_text())
    config["users"][0]["user"] = {"token": namespace.token_for("onlooker", "view")}
    onlooker = muster.with_env(KUBECONFIG=muster.write("other", json.dumps(config), 0o600))
    assert (
        "`edit` role" in examine(onlooker, "--backend", "kubernetes", code=1)["Kubernetes"]["fix"]
    )


def test_the_manuals_example(muster: Muster, namespace: Namespace):
    """The fixtures have made the images and installed the chart. The job gets a folder of ours."""
    commands = examples("sh", "docs/kubernetes.md")[0]
    job = as_document(examples("yaml", "docs/kubernetes.md")[0])
    work = muster.write("work/train.py", TRAIN).parent
    ours = host_python()
    theirs = job["spec"]["kubernetes"]["podTemplate"]["spec"]
    pod = ours["podTemplate"]["spec"]
    pod["containers"][0]["volumeMounts"] += theirs["containers"][0]["volumeMounts"]
    pod["volumes"].append({"name": theirs["volumes"][0]["name"], "hostPath": {"path": str(work)}})
    job["spec"] |= {"kubernetes": ours, "ranksPerNode": 1}
    for line in re.findall(r"^kubectl (.*)", commands.text, re.MULTILINE):
        namespace.kubectl(*line.replace("job.yaml", "-").split(), input=json.dumps(job))
    assert namespace.status("resnet")["metrics"] == {"val_loss": 0.31, "validation_loss": 0.31}
    assert (work / "checkpoints").is_dir()
