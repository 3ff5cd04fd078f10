"""Real training across both nodes, with nothing but kubectl."""

import re

import pytest
import yaml
from harness.kubernetes_namespace import Namespace, host_python, on_separate_nodes
from harness.kubernetes_storage import Storage
from harness.muster import BIN, ROOT

pytestmark = pytest.mark.usefixtures("local_cluster")

TRAINING_PATIENCE = 500


def nodes_of(namespace: Namespace, job: str) -> set[str]:
    return {pod["spec"]["nodeName"] for pod in namespace.pods_of(job)}


@pytest.mark.skipif(not (BIN / "muster-train").exists(), reason="built with RUNTIME=off")
def test_the_fashion_mnist_example(namespace: Namespace, storage: Storage):
    storage.offer("ReadWriteMany")
    example = yaml.safe_load((ROOT / "examples/fashion-mnist-kubernetes.yaml").read_text())
    on_separate_nodes(example["spec"]["kubernetes"])
    namespace.apply(example)
    job = "fashion-mnist"
    namespace.kubectl(
        "wait", "--for=condition=Complete", f"tj/{job}", f"--timeout={TRAINING_PATIENCE}s"
    )
    assert namespace.status(job)["metrics"]["accuracy"] >= 0.8
    assert nodes_of(namespace, job) == {"node1", "node2"}
    heading, row = (line.split() for line in namespace.kubectl("get", "tj").out.splitlines())
    assert heading == ["NAME", "PHASE", "READY", "STEP", "RESTARTS", "REASON", "AGE"]
    assert row[:5] == [job, "Succeeded", "0/2", "938", "0"]


def test_an_unchanged_python_script(namespace: Namespace):
    command = ["python", str(ROOT / "examples/ddp.py")]
    job = namespace.apply_job(command=command, nodes=2, kubernetes=on_separate_nodes(host_python()))
    namespace.wait_for_condition(job, "Complete", TRAINING_PATIENCE)
    assert nodes_of(namespace, job) == {"node1", "node2"}
    namespace.wait_until_pods_stop(job)
    weights = dict(re.findall(r"\[rank (\d)\] rank \1 of 2: weights=(\S+)", namespace.logs(job)))
    assert weights["0"] == weights["1"]


def test_describe_shows_a_failing_ranks_verdict(namespace: Namespace):
    script = "import os, time\nif os.environ['RANK'] == '1':\n  raise ValueError('bad shard')\n"
    command = ["python", "-c", script + "time.sleep(3600)"]
    job = namespace.apply_job(command=command, nodes=2, kubernetes=host_python())
    verdict = namespace.wait_for_condition(job, "Failed")["verdict"]
    assert (verdict["reason"], verdict["culprits"]) == ("RankFailed", [1])
    description = namespace.wait_for_event(job, "ValueError: bad shard")
    assert re.search(r"Warning +RankFailed .*ValueError: bad shard", description)
    assert re.search(r"Verdict:\n(    .*\n)*    Message: .*ValueError: bad shard", description)
    namespace.wait_until_pods_stop(job)
    assert "[rank 1] Traceback" in namespace.logs(job)
