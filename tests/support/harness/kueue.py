"""Kueue's part, played by a test on a real API server, as Kueue 0.19 was seen to play it."""

import json

from harness.kubernetes_namespace import Namespace, names_of
from harness.muster import Document
from harness.waiting import wait_until

MANAGED = "kueue.x-k8s.io/managed"
# What its webhook adds to a pod that names a queue.
TEMPLATE = {
    "metadata": {"finalizers": [MANAGED]},
    "spec": {"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]},
}


def define(namespace: Namespace, api_version: str, kind: str) -> None:
    """Gives the cluster a kind that takes any fields."""
    group, version = api_version.split("/")
    plural = f"{kind.lower()}s"
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    served = {"name": version, "served": True, "storage": True}
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
    spec["versions"] = [served | {"schema": {"openAPIV3Schema": schema}}]
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    namespace.apply(head | {"metadata": {"name": f"{plural}.{group}"}, "spec": spec})
    wait_until(lambda: namespace.kubectl("get", f"{plural}.{group}", code=None).code == 0, kind)


class Kueue:
    def __init__(self, namespace: Namespace):
        self.namespace = namespace
        define(namespace, "kueue.x-k8s.io/v1beta2", "Workload")

    def enqueue(self, job: str, launch: int, why_it_waits: str) -> list[Document]:
        """Makes the Workload of a launch of two pods, and returns them."""
        pods = self.namespace.wait_for_pods(job, 2, launch)
        name = pods[0]["metadata"]["labels"]["kueue.x-k8s.io/pod-group-name"]
        condition = {"type": "QuotaReserved", "status": "False", "message": why_it_waits}
        head = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload"}
        self.namespace.apply(
            head | {"metadata": {"name": name}, "status": {"conditions": [condition]}}
        )
        return pods

    def stop(self, pods: list[Document], reason: str, message: str) -> None:
        mark = {"type": "TerminationTarget", "status": "True", "reason": reason, "message": message}
        change = json.dumps({"status": {"conditions": [mark]}})
        for pod in names_of(pods):
            self.namespace.kubectl("patch", "pod", pod, "--subresource=status", "-p", change)
        self.namespace.kubectl("delete", "pod", "--wait=false", *names_of(pods))

    def wait_until_dequeued(self, pods: list[Document]) -> None:
        """Kueue lets go of pods that have not ended only when their Workload is deleted."""
        name = pods[0]["metadata"]["labels"]["kueue.x-k8s.io/pod-group-name"]
        wait_until(
            lambda: name not in names_of(self.namespace.get("workloads")["items"]),
            f"the Workload {name} to be deleted",
        )
        self.let_go(pods)

    def let_go(self, pods: list[Document]) -> None:
        change = json.dumps({"metadata": {"$deleteFromPrimitiveList/finalizers": [MANAGED]}})
        for pod in names_of(pods):
            self.namespace.kubectl("patch", "pod", pod, "-p", change, code=None)
