"""A namespace of a test's own, and the jobs in it."""

import json
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.kubernetes import Cluster, LocalCluster
from harness.muster import FINAL_PHASES, ROOT, Document, Muster, Result, Word
from harness.waiting import PATIENCE, wait_until

# Busybox and glibc. Only a LocalCluster has it.
BASE_IMAGE = "localhost/base:1"

# Scripts for `apply_shell_job`.
UNTIL_RELEASED = "until [ -e /tmp/released ]; do sleep 0.2; done"
UNTIL_SECOND_ATTEMPT = '[ "$MUSTER_ATTEMPT" -gt 1 ] || sleep 3600'
# A `spec` for a pod template, with which pods wait for `Namespace.admit`.
GATED = {"schedulingGates": [{"name": "muster.dev/test"}]}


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


def on_separate_nodes(kubernetes: Document) -> Document:
    others = {"matchLabels": {"app.kubernetes.io/managed-by": "muster"}}
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": others}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    kubernetes["podTemplate"]["spec"]["affinity"] = apart
    return kubernetes


def condition_of(status: Document, kind: str) -> Document:
    """Empty if there is none of that type."""
    return next((each for each in status.get("conditions", []) if each["type"] == kind), {})


def names_of(objects: list[Document]) -> list[str]:
    return [each["metadata"]["name"] for each in objects]


def uids_of(objects: list[Document]) -> list[str]:
    return [each["metadata"]["uid"] for each in objects]


class Namespace:
    def __init__(self, cluster: Cluster, name: str):
        self.cluster = cluster
        self.name = name
        self.shell_image = BASE_IMAGE if isinstance(cluster, LocalCluster) else "busybox:1.37"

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

    def shell_spec(self, script: str, pod: Document | None = None, **spec: Any) -> Document:
        """For busybox. `pod` is the template's spec."""
        template = {"podTemplate": {"spec": pod}} if pod else {}
        kubernetes = {"image": self.shell_image} | template | spec.pop("kubernetes", {})
        return {"shell": script, "kubernetes": kubernetes} | spec

    def apply_shell_job(self, name: str, script: str, **spec: Any) -> str:
        return self.apply_job(name, **self.shell_spec(script, **spec))

    def edit(self, job: str, code: int = 0, **spec: Any) -> Result:
        change = json.dumps({"spec": spec})
        return self.kubectl("patch", "trainingjob", job, "--type=merge", "-p", change, code=code)

    def pods_of(self, job: str) -> list[Document]:
        return self.pods(f"app.kubernetes.io/instance={job}")

    def wait_for_pods(self, job: str, count: int, launch: int = 1) -> list[Document]:
        def look() -> list[Document] | None:
            pods = self.pods(f"app.kubernetes.io/instance={job},muster.dev/launch={launch}")
            return pods if len(pods) == count else None

        return wait_until(look, f"{count} pods of launch {launch} of {job}")

    def wait_until_pods_stop(self, job: str) -> None:
        wait_until(
            lambda: {pod["status"]["phase"] for pod in self.pods_of(job)} <= FINAL_PHASES,
            f"the pods of {job} to stop",
        )

    def admit(self, pod: str, node: str | None = None) -> None:
        """Lets a GATED pod be scheduled."""
        where = {"nodeSelector": {"kubernetes.io/hostname": node}} if node else {}
        change = json.dumps({"spec": {"schedulingGates": None} | where})
        self.kubectl("patch", "pod", pod, "--type=merge", "-p", change)

    def evict(self, pod: str) -> None:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = f"/api/v1/namespaces/{self.name}/pods/{pod}/eviction"
        self.kubectl("create", "--raw", path, "-f", "-", input=json.dumps(eviction))

    def release(self, job: str) -> None:
        """Ends UNTIL_RELEASED in each pod."""
        for pod in names_of(self.pods_of(job)):
            # The pod's end may cut off the command that caused it.
            self.kubectl("exec", pod, "--", "touch", "/tmp/released", code=None)

    def _ask_for_logs(self, job: str, code: int | None) -> Result:
        return self.kubectl("logs", f"-lapp.kubernetes.io/instance={job}", "--tail=-1", code=code)

    def logs(self, job: str) -> str:
        # A leader may report before a kubelet has noticed that its container started.
        wait_until(
            lambda: "is waiting to start" not in self._ask_for_logs(job, None).err,
            f"the kubelets to know that {job} has started",
        )
        return self._ask_for_logs(job, 0).out

    def wait_for_log(self, job: str, text: str, times: int = 1) -> None:
        self.wait_for_phase(job, "Running")
        wait_until(
            lambda: self._ask_for_logs(job, None).out.count(text) >= times, lambda: self.logs(job)
        )

    def wait_for_ranks(self, job: str, count: int) -> Document:
        return self.wait_for_status(job, lambda status: status["ready"] == f"{count}/{count}")

    def wait_for_message(self, job: str, text: str) -> Document:
        return self.wait_for_status(job, lambda status: text in status["message"])

    def wait_for_event(self, job: str, text: str) -> str:
        """Returns what `kubectl describe` then says."""

        def look() -> str | None:
            description = self.kubectl("describe", "tj", job).out
            return description if text in description.partition("\nEvents:")[2] else None

        return wait_until(look, f"an event of {job} with {text!r}")

    def token_for(self, account: str, role: str | None = None) -> str:
        """Of a new service account, which has a built-in role here."""
        self.kubectl("create", "serviceaccount", account)
        if role:
            grant = [f"--clusterrole={role}", f"--serviceaccount={self.name}:{account}"]
            self.kubectl("create", "rolebinding", account, *grant)
            check = ["auth", "can-i", "list", "trainingjobs"]
            user = f"--as=system:serviceaccount:{self.name}:{account}"
            wait_until(lambda: self.kubectl(*check, user, code=None).code == 0, f"{role} to apply")
        return self.kubectl("create", "token", account).out.strip()

    def limit_pods(self, count: int) -> None:
        """Returns when the quota is in force."""
        spec = {"hard": {"pods": str(count)}}
        quota = {"kind": "ResourceQuota", "metadata": {"name": "pods"}, "spec": spec}
        self.apply({"apiVersion": "v1"} | quota)
        wait_until(lambda: self.get("quota", "pods")["status"].get("used"), "the quota")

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
