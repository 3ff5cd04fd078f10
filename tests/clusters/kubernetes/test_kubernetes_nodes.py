"""Spares, changing sizes, and nodes that are avoided."""

import json
from pathlib import Path

import pytest
import yaml
from harness import BIN, ROOT, Muster, wait_until
from harness.kubernetes import LocalCluster
from harness.kubernetes_namespace import GATED, Namespace, names_of
from harness.kubernetes_operator import Operator
from harness.kubernetes_storage import Storage
from harness.nodes import ECC_ERROR, RUNTIME, checkpoints_in, last_weights, sizes

ON_KUBERNETES = ["--backend", "kubernetes"]
# Rank 0 fails when the test says so, and the third attempt finishes.
UNTIL_THIRD_ATTEMPT = """echo "attempt $MUSTER_ATTEMPT: $RANK of $WORLD_SIZE"
[ "$MUSTER_ATTEMPT" != 3 ] || exit 0
until [ -e /tmp/fail ]; do sleep 0.2; done; exit 7"""


@pytest.mark.skipif(not (BIN / "muster-train").exists(), reason="built with RUNTIME=off")
def test_jobs_outlive_a_node_in_the_same_launch(
    local_cluster: LocalCluster,
    operator: Operator,
    namespace: Namespace,
    storage: Storage,
    muster: Muster,
):
    (spared,) = (pod["spec"]["nodeName"] for pod in operator.pods())
    (doomed,) = {"node1", "node2"} - {spared}
    storage.offer("ReadWriteMany", "ReadWriteMany")
    policy = {"nodeTimeout": "8s"}
    example = yaml.safe_load((ROOT / "examples/fashion-mnist-kubernetes.yaml").read_text())
    kubernetes = example["spec"]["kubernetes"]
    kubernetes["podTemplate"]["spec"] |= GATED

    def place(job: str) -> None:
        for index, pod in enumerate(names_of(namespace.wait_for_pods(job, 3))):
            namespace.admit(pod, doomed if index == 1 else spared)

    def train(job: str) -> Path:
        spec = {"nodes": 2, "spareNodes": 1, "failurePolicy": policy, "kubernetes": kubernetes}
        namespace.apply_job(job, runtime=RUNTIME, env={"OMP_NUM_THREADS": "1"}, **spec)
        place(job)
        claim = namespace.status(job)["id"]
        wait_until(lambda: storage.claims()[claim].get("volumeName"), "a volume")
        return storage.folder_of(claim) / claim / "checkpoints"

    calm = train("calm")
    namespace.apply_shell_job(
        "shrinks",
        UNTIL_THIRD_ATTEMPT,
        nodes=3,
        minNodes=2,
        pod=GATED,
        failurePolicy=policy | {"maxRestarts": 1},
        kubernetes={"storage": {"ephemeral": True}},
    )
    place("shrinks")
    namespace.wait_for_ranks("shrinks", 3)
    namespace.wait_for_condition("calm", "Complete")
    rough = train("rough")
    wait_until(lambda: checkpoints_in(rough), "a checkpoint")
    local_cluster.kill_node(doomed)

    assert sizes(namespace.wait_for_condition("rough", "Complete")) == [(1, 2), (1, 2)]
    assert last_weights(rough) == last_weights(calm)

    namespace.wait_for_ranks("shrinks", 2)
    first, lost, _ = names_of(namespace.pods_of("shrinks"))[:3]
    namespace.kubectl("delete", "pod", lost, "--force", "--grace-period=0")
    new = first.removesuffix("0") + "3"
    wait_until(lambda: new in names_of(namespace.pods_of("shrinks")), "a pod in its place")
    namespace.admit(new, spared)
    namespace.wait_for_message("shrinks", "It has 1 spare node")
    namespace.kubectl("exec", first, "--", "touch", "/tmp/fail")
    status = namespace.wait_for_condition("shrinks", "Complete")
    assert sizes(status) == [(1, 3), (1, 2), (1, 3)]
    logs = muster("logs", "shrinks", *ON_KUBERNETES).out
    assert "[rank 1] attempt 2: 1 of 2" in logs and "[rank 2] attempt 3: 2 of 3" in logs


@pytest.mark.usefixtures("local_cluster")
def test_a_bad_node_is_avoided_until_it_is_forgotten(namespace: Namespace, muster: Muster):
    def avoided() -> list[str]:
        listing = json.loads(muster("nodes", *ON_KUBERNETES, "-o", "json").out)
        return [it["node"] for it in listing["items"]]

    def placement(job: str, **spec) -> dict:
        namespace.apply_shell_job(job, "true", **spec)
        namespace.wait_for_condition(job, "Complete")
        return namespace.pods_of(job)[-1]["spec"]

    namespace.apply_shell_job("finds", f'[ "$MUSTER_ATTEMPT" != 1 ] || {{ {ECC_ERROR}; }}')
    (excluded,) = namespace.wait_for_condition("finds", "Complete")["excludedNodes"]
    bad = excluded["node"]
    assert (excluded["reason"], avoided()) == ("HardwareFault", [bad])
    assert namespace.pods_of("finds")[-1]["spec"]["nodeName"] != bad
    later = placement("later")
    assert later["nodeName"] != bad and bad in json.dumps(later["affinity"])

    only_there = {"nodeSelector": {"kubernetes.io/hostname": bad}}
    pinned = placement("pinned", pod=only_there, failurePolicy={"startTimeout": "15s"})
    assert pinned["nodeName"] == bad

    muster("nodes", *ON_KUBERNETES, "--forget", bad)
    assert avoided() == []
    assert "affinity" not in placement("after")
