"""Code that is only on the submitter's disk."""

import json
import os
import shutil
from pathlib import Path

from harness import Muster, wait_until
from harness.kubernetes_namespace import Namespace, names_of
from harness.kubernetes_operator import Operator
from harness.kubernetes_storage import Storage
from harness.manual import examples
from harness.sweeps import grid_of, sweep_file

BACKEND = ("--backend", "kubernetes")
TRAIN = """
import getpass, os, pathlib, threading
import torch, torch.distributed as dist
from layers.model import make

assert os.getuid() != 0 and getpass.getuser()
(pathlib.Path.home() / ".cache").mkdir()
pathlib.Path("beside-the-code").touch()
assert not os.path.exists(".env") and os.path.getsize("link") == 1_500_000
dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(make())
model(torch.full((1, 2), dist.get_rank() + 1.0)).sum().backward()
attempt = os.environ["MUSTER_ATTEMPT"]
print(f"attempt {attempt}: gradient {model.module.weight.grad[0, 0]}")
if attempt == "1":
    threading.Event().wait()
del model
dist.destroy_process_group()
"""


def as_editor(muster: Muster, namespace: Namespace) -> Muster:
    config = json.loads(Path(muster.env["KUBECONFIG"]).read_text())
    config["users"][0]["user"] = {"token": namespace.token_for("editor", "edit")}
    return muster.with_env(KUBECONFIG=muster.write("editor", json.dumps(config), 0o600))


def test_a_script_trains_in_a_restricted_namespace_and_outlives_an_eviction(
    muster: Muster, namespace: Namespace, storage: Storage, operator: Operator
):
    namespace.enforce_restricted()
    editor = as_editor(muster, namespace)
    project = muster.write("project/train.py", TRAIN).parent
    muster.write("project/layers/model.py", "import torch\nmake = lambda: torch.nn.Linear(2, 1)\n")
    muster.write("project/.gitignore", ".env\n")
    muster.write("project/.env", "KEY=private\n")
    (project / "two-secrets-long").write_bytes(os.urandom(1_500_000))
    (project / "link").symlink_to("two-secrets-long")
    placed = ["--nodes", "2", "--set", f"kubernetes={json.dumps(storage.python())}"]
    submit = ["env", "-C", project, muster.program, "submit", *BACKEND, *placed, "train.py"]
    job = editor.execute(submit).out.strip()
    shutil.rmtree(project)

    namespace.wait_for_log("train", "attempt 1: gradient", 2)
    namespace.evict(f"{job}-1-1")
    editor("wait", job, *BACKEND)
    wait_until(lambda: not namespace.pods("muster.dev/launch=1"), "the first launch's pods to go")
    expected = ["attempt 1: gradient 1.5", "attempt 2: gradient 1.5"]
    logs = editor("logs", job, *BACKEND)
    for rank in (0, 1):
        assert [line for line in logs.lines_of(rank) if "gradient" in line] == expected
    assert [line for line in logs.out.splitlines() if "[muster]" in line] == ["[muster] launch 2"]

    # As when an autoscaler takes the nodes away.
    namespace.wait_until_pods_stop("train")
    namespace.kubectl("delete", "pods", "--all")
    path = f"/v1/jobs/{job}/logs?rank=1&namespace={namespace.name}"
    served = operator.request("GET", path, token=namespace.token_for("viewer", "view"))
    assert served.text.splitlines() == logs.lines_of(1)

    namespace.kubectl("delete", "tj", "train")
    wait_until(
        lambda: names_of(namespace.get("secrets,configmaps")["items"]) == ["kube-root-ca.crt"],
        "the code and the logs to go",
    )


def test_the_manuals_line(muster: Muster, namespace: Namespace, storage: Storage):
    _, *words = examples("sh", "docs/kubernetes.md")[1].text.split()
    image = f"kubernetes={json.dumps(storage.python())}"
    words = [image if it.startswith("kubernetes.image=") else it for it in words]
    project = muster.write("project/train.py", "import os; print('of', os.environ['WORLD_SIZE'])")
    result = muster.execute(["env", "-C", project.parent, muster.program, *words])
    assert result.lines_of(1) == ["of 2"]


def test_what_is_not_shipped(muster: Muster, namespace: Namespace):
    def job_in(folder: str, **spec) -> Path:
        muster.write(f"{folder}/run.sh", 'echo "mine:" $(ls)\n')
        return muster.job_file(**namespace.shell_spec("sh run.sh", workingDir=folder, **spec))

    large = job_in("large")
    (muster.folder / "large/weights.bin").write_bytes(os.urandom(34 << 20))
    refusal = muster("submit", large, *BACKEND, code=2).err
    assert "the largest files: weights.bin" in refusal
    assert ".gitignore" in refusal

    at_home = muster("run", job_in("."), *BACKEND)
    assert "only run.sh is shipped" in at_home.err
    assert at_home.lines_of(0) == ["mine: run.sh"]

    # An init container stands in for an image that has the script.
    mounts = [{"name": "app", "mountPath": "/app"}]
    build = {"name": "build", "image": namespace.shell_image, "volumeMounts": mounts}
    build["command"] = ["sh", "-c", "echo echo built >/app/run.sh"]
    pod = {"initContainers": [build], "volumes": [{"name": "app", "emptyDir": {}}]}
    pod["containers"] = [{"name": "worker", "volumeMounts": mounts}]
    built = muster("run", job_in("app", pod=pod), *BACKEND)
    assert built.lines_of(0) == ["built"]
    assert "The container has its own /app/run.sh" in built.out

    before = names_of(namespace.get("tj,secrets")["items"])
    room = len(namespace.get("secrets")["items"]) + 1
    namespace.kubectl("create", "quota", "secrets", f"--hard=secrets={room}")
    wait_until(lambda: namespace.get("quota", "secrets")["status"].get("used"), "the quota")
    os.truncate(muster.folder / "large/weights.bin", 3 << 20)
    assert "exceeded quota" in muster("submit", large, *BACKEND, code=2).err
    wait_until(lambda: names_of(namespace.get("tj,secrets")["items"]) == before, "its parts to go")


def test_trials_get_their_config_and_only_the_best_keeps_its_checkpoints(
    muster: Muster, namespace: Namespace, storage: Storage
):
    namespace.enforce_restricted()
    storage.offer("ReadWriteOnce", "ReadWriteOnce")
    muster.write("code/config.yaml", "loss: 9  # kept\nname: a\n")
    muster.write(
        "code/train.sh", 'cp config.yaml "$MUSTER_CHECKPOINT_DIR"; sed "s/: /=/" config.yaml\n'
    )
    config = {"path": "code/config.yaml", "set": {"loss": "${params.x}", "name": "b"}}
    job = namespace.shell_spec("sh train.sh", workingDir="code", configFile=config)
    spec = grid_of([2, 1], 2, job=job, keepBest=1)
    muster("run", sweep_file(muster, spec), *BACKEND)
    wait_until(
        lambda: namespace.get("sweep", "tune")["status"]["trials"][0].get("checkpointsDeleted"),
        "the worse trial's checkpoints to go",
    )
    kept = [path.read_text() for path in storage.folder.glob("*/*/checkpoints/*")]
    assert kept == ['loss: 1  # kept\nname: "b"\n']
    assert not list(storage.folder.glob("*/prune-*"))
