"""The operator, installed from the chart. MUSTER_TEST_HELM_VALUES names a file of extra values."""

import email
import hashlib
import http.client
import json
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from harness.kubernetes import Cluster, LocalCluster
from harness.kubernetes_namespace import Namespace
from harness.muster import BIN, ROOT, Document
from harness.server import Response
from harness.waiting import PATIENCE, wait_until

CHART = ROOT / "charts/muster"
PORT = 8470


class Operator:
    """`release` must contain "muster": then it also names the Deployment, Service and Lease."""

    def __init__(self, cluster: Cluster, namespace: str = "muster-test", release: str = "muster"):
        self.cluster = cluster
        self.namespace = Namespace(cluster, namespace)
        self.release = release

    def install(self, *settings: str) -> None:
        """Installs or upgrades. Values that `settings` (NAME=VALUE) leave out are the defaults."""
        Namespace.create(self.cluster, self.namespace.name).enforce_restricted()
        options = [f"--set={setting}" for setting in settings]
        if values := os.environ.get("MUSTER_TEST_HELM_VALUES"):
            options.append(f"--values={values}")
        if isinstance(self.cluster, LocalCluster):
            # The tag never changes, so only this replaces the pods of an earlier build.
            build = hashlib.sha256((BIN.parent / "muster-image.tar.inputs").read_bytes())
            options.append(f"--set-string=podAnnotations.build={build.hexdigest()}")
        options += [f"--namespace={self.namespace.name}", "--wait", f"--timeout={PATIENCE}s"]
        command = ["upgrade", "--install", "--reset-values", self.release, str(CHART), *options]
        result = self.cluster.helm(*command, code=None)
        assert result.code == 0, f"{result.err}\n{self.namespace.diagnostics()}"
        self.wait_until_ready()

    def wait_until_ready(self) -> None:
        """Helm's own wait may end while an earlier revision's pod still leads."""
        self.namespace.kubectl(
            "rollout", "status", f"deployment/{self.release}", f"--timeout={PATIENCE}s"
        )
        self.leader()

    def uninstall(self) -> None:
        self.cluster.helm("uninstall", self.release, f"--namespace={self.namespace.name}")
        self.namespace.delete()

    def pods(self) -> list[Document]:
        """Those that are not being deleted."""
        pods = self.namespace.pods(f"app.kubernetes.io/instance={self.release}")
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def leader(self) -> str:
        """Waits for a pod to hold the Lease under an identity that starts with its name."""

        def look() -> str | None:
            query = ["get", "lease", self.release, "-o", "jsonpath={.spec.holderIdentity}"]
            holder = self.namespace.kubectl(*query, "--ignore-not-found").out
            names = (pod["metadata"]["name"] for pod in self.pods())
            return next((name for name in names if holder.startswith(name)), None)

        return wait_until(look, "an operator to hold the Lease")

    @contextmanager
    def absent(self, killed: bool = False) -> Iterator[None]:
        """One that is killed has no time to give up its Lease. That needs a LocalCluster."""
        scale = ["scale", "deployment", self.release]
        (pod,) = self.pods()
        try:
            if killed:
                assert isinstance(self.cluster, LocalCluster)
                # Frozen, it can neither act on SIGTERM nor be restarted by its kubelet.
                self.cluster.signal_container(pod, "SIGSTOP")
            self.namespace.kubectl(*scale, "--replicas=0")
            if killed:
                wait_until(lambda: not self.pods(), "the operator's pod to be deleted")
                self.cluster.signal_container(pod, "SIGKILL")
            wait_until(lambda: not self.namespace.pods(), "the operator to go")
            yield
        finally:
            self.namespace.kubectl(*scale, "--replicas=1")
            self.wait_until_ready()

    def log(self) -> str:
        selector = f"--selector=app.kubernetes.io/instance={self.release}"
        options = ["--prefix", "--tail=200", "--request-timeout=10s"]
        result = self.namespace.kubectl("logs", selector, *options, code=None)
        return result.out + result.err

    @contextmanager
    def forward(self, pod: str | None = None) -> Iterator[str]:
        """A URL, valid on the cluster's network, for one pod or else for one of the Service's."""
        target = f"pod/{pod}" if pod else f"service/{self.release}"
        kubectl = [*self.cluster.prefix, "kubectl", f"--namespace={self.namespace.name}"]
        command = [*kubectl, "port-forward", "--address=127.0.0.1", target, f":{PORT}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                address = re.search(r"127\.0\.0\.1:\d+", process.stdout.readline())
                assert address, f"cannot forward a port to {target}"
                yield f"http://{address[0]}"
            finally:
                process.kill()

    def request(
        self,
        method: str,
        path: str,
        body: Document | None = None,
        token: str = "",
        pod: str | None = None,
    ) -> Response:
        options = ["--silent", "--show-error", "--include", "--noproxy", "*", "--request", method]
        if token:
            options += ["--header", f"Authorization: Bearer {token}"]
        if body is not None:
            options += ["--header", "Content-Type: application/json", "--data-binary", "@-"]
        with self.forward(pod) as url:
            answer = self.cluster.execute("curl", *options, url + path, input=json.dumps(body)).out
        head, _, text = answer.partition("\r\n\r\n")
        status_line, _, fields = head.partition("\r\n")
        headers = email.message_from_string(fields, http.client.HTTPMessage)
        return Response(int(status_line.split()[1]), headers, text)
