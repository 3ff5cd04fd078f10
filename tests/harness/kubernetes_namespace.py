"""A namespace of a test's own, and the jobs in it."""

import json
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.kubernetes import Cluster
from harness.muster import FINAL_PHASES, ROOT, Document, Muster, Result, Word
from harness.waiting import PATIENCE, wait_until

# Busybox and glibc. Only a LocalCluster has it.
BASE_IMAGE = "localhost/base:1"


def host_python(*writable: Path) -> Document:
    """A `spec.kubernetes` whose `python` is ours, with PyTorch. It needs a LocalCluster.

    The checkout, read-only, and the `writable` folders have the same paths in the pod as here.
    """
    environment = Path(sys.prefix).resolve()
    readable = {Path("/usr"), Path(sys.base_prefix).resolve(), environment, ROOT}
    mounts, volumes = [], []
    for number, path in enumerate([*sorted(readable), *writable]):
        name = f"host-{number}"
        mounts.append({"name": name, "mountPath": str(path), "readOnly": path not in writable})
        volumes.append({"name": name, "hostPath": {"path": str(path), "type": "Directory"}})
    variables = [{"name": "PATH", "value": f"{environment}/bin:/usr/bin:/bin"}]
    worker = {"name": "worker", "env": variables, "volumeMounts": mounts}
    template = {"spec": {"containers": [worker], "volumes": volumes}}
    return {"image": BASE_IMAGE, "podTemplate": template}


def condition_of(status: Document, kind: str) -> Document:
    """Empty if there is none of that type."""
    return next((each for each in status.get("conditions", []) if each["type"] == kind), {})


class Namespace:
    def __init__(self, cluster: Cluster, name: str):
        self.cluster = cluster
        self.name = name

    @classmethod
    def create(cls, cluster: Cluster, name: str | None = None) -> "Namespace":
        """Returns when pods can be made in it. One of that name may exist already."""
        namespace = cls(cluster, name or f"muster-test-{uuid.uuid4().hex[:8]}")
        metadata = {"name": namespace.name}
        namespace.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        defaults = ["serviceaccount/default", "configmap/kube-root-ca.crt"]
        wait_until(
            lambda: namespace.kubectl("get", *defaults, code=None).code == 0,
            f"{defaults} in {namespace.name}",
        )
        return namespace

    def enforce_restricted(self) -> None:
        label = "pod-security.kubernetes.io/enforce=restricted"
        self.kubectl("label", "--overwrite", "namespace", self.name, label)

    def delete(self) -> None:
        """Does not wait, but stops the pods at once so that they give way to the next test's."""
        self.kubectl("delete", "namespace", self.name, "--wait=false", "--ignore-not-found")
        self.kubectl("delete", "pods", "--all", "--now", "--wait=false")

    def kubectl(self, *arguments: Word, code: int | None = 0, input: str = "") -> Result:
        return self.cluster.kubectl("--namespace", self.name, *arguments, code=code, input=input)

    def get(self, *arguments: Word) -> Document:
        return self.cluster.get("--namespace", self.name, *arguments)

    def pods(self, selector: str = "") -> list[Document]:
        return self.get("pods", f"--selector={selector}")["items"]

    def apply(self, document: Document | Path, code: int | None = 0) -> Result:
        text = document.read_text() if isinstance(document, Path) else json.dumps(document)
        return self.kubectl("apply", "-f", "-", code=code, input=text)

    def apply_job(self, name: str = "job", **spec: Any) -> str:
        self.apply(Muster.document(name, **spec))
        return name

    def status(self, job: str) -> Document:
        return self.get("trainingjob", job).get("status", {})

    def wait_for_status(
        self, job: str, condition: Callable[[Document], Any], patience: float = PATIENCE
    ) -> Document:
        """The condition is not asked until the job has a status."""

        def look() -> Document | None:
            status = self.status(job)
            if status and condition(status):
                return status
            assert status.get("phase") not in FINAL_PHASES, f"it has ended otherwise: {status}"
            return None

        return wait_until(look, lambda: f"a change in {self.status(job)}", patience)

    def wait_for_phase(self, job: str, phase: str, patience: float = PATIENCE) -> Document:
        return self.wait_for_status(job, lambda status: status.get("phase") == phase, patience)

    def wait_for_condition(self, job: str, kind: str, patience: float = PATIENCE) -> Document:
        return self.wait_for_status(
            job, lambda status: condition_of(status, kind).get("status") == "True", patience
        )

    def diagnostics(self) -> str:
        queries = [
            ["get", "trainingjobs", "-o", "yaml"],
            ["get", "pods", "-o", "wide"],
            ["get", "events", "--sort-by=.metadata.creationTimestamp"],
        ]
        for pod in self.kubectl("get", "pods", "-o", "name", code=None).out.split()[:8]:
            queries.append(["logs", pod, "--all-containers", "--tail=100", "--request-timeout=10s"])
        parts = []
        for query in queries:
            result = self.kubectl(*query, code=None)
            parts.append(f"$ kubectl -n {self.name} {' '.join(query)}\n{result.out}{result.err}")
        return "\n".join(parts)
