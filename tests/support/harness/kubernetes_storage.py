"""A StorageClass whose volumes are folders of a test's own. It needs a LocalCluster."""

from pathlib import Path

from harness.kubernetes_namespace import Namespace, host_python
from harness.muster import Document

DEFAULT = "storageclass.kubernetes.io/is-default-class"


class Storage:
    """The class has the namespace's name. Its volumes are made beforehand."""

    def __init__(self, namespace: Namespace, folder: Path):
        self.namespace = namespace
        self.name = namespace.name
        self.folder = folder

    def offer(
        self,
        *modes: str,
        default: bool = True,
        provisioner: str = "kubernetes.io/no-provisioner",
    ) -> None:
        """One volume for each of the access modes."""
        labels = {"test": self.name}
        annotations = {DEFAULT: str(default).lower()}
        metadata = {"name": self.name, "labels": labels, "annotations": annotations}
        head = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": metadata}
        self.namespace.apply(head | {"provisioner": provisioner})
        for number, mode in enumerate(modes):
            path = self.folder / f"{self.name}-{number}"
            path.mkdir(parents=True)
            # As provisioners of such folders do, since fsGroup does not reach a hostPath.
            path.chmod(0o777)
            spec = {"storageClassName": self.name, "accessModes": [mode]}
            spec |= {"capacity": {"storage": "100Gi"}, "hostPath": {"path": str(path)}}
            metadata = {"name": path.name, "labels": labels}
            volume = {"kind": "PersistentVolume", "metadata": metadata, "spec": spec}
            self.namespace.apply({"apiVersion": "v1"} | volume)

    def claim(self, name: str, mode: str) -> None:
        spec = {"storageClassName": self.name, "accessModes": [mode]}
        spec["resources"] = {"requests": {"storage": "1Gi"}}
        claim = {"kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}
        self.namespace.apply({"apiVersion": "v1"} | claim)

    def python(self) -> Document:
        """As `host_python`, but through claims, which a `restricted` namespace admits."""
        kubernetes = host_python()
        for volume in kubernetes["podTemplate"]["spec"]["volumes"]:
            name = f"{self.name}-{volume['name']}"
            metadata = {"name": name, "labels": {"test": self.name}}
            spec = {"storageClassName": "", "accessModes": ["ReadOnlyMany"]}
            offered = spec | {"capacity": {"storage": "1Gi"}, "hostPath": volume.pop("hostPath")}
            asked = spec | {"volumeName": name, "resources": {"requests": {"storage": "1Gi"}}}
            head = {"apiVersion": "v1", "metadata": metadata}
            self.namespace.apply(head | {"kind": "PersistentVolume", "spec": offered})
            self.namespace.apply(head | {"kind": "PersistentVolumeClaim", "spec": asked})
            volume["persistentVolumeClaim"] = {"claimName": name, "readOnly": True}
        return kubernetes

    def claims(self) -> dict[str, Document]:
        return {it["metadata"]["name"]: it["spec"] for it in self.namespace.get("pvc")["items"]}

    def folder_of(self, claim: str) -> Path:
        return self.folder / self.claims()[claim]["volumeName"]

    def close(self) -> None:
        self.namespace.kubectl("delete", "storageclass,pv", f"-ltest={self.name}", "--wait=false")
