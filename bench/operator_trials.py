"""Measurements of `muster operator`. A test cluster has a network of its own, so they run there as
a program: operator_trials.py TRIAL COUNT MUSTER FOLDER PKI.
"""

import http.client
import itertools
import json
import os
import re
import ssl
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from measuring import PATIENCE, Setup, wait_for

Document = dict[str, Any]
Figures = dict[str, float]

CRDS = Path(__file__).resolve().parents[1] / "charts/muster/files"
JOBS = "/apis/muster.dev/v1/namespaces/default/trainingjobs"
PODS = "/api/v1/namespaces/default/pods"
POD_ACCOUNT = "/api/v1/namespaces/default/serviceaccounts/default"
PODS_PER_HELD_JOB = 4
IDLE_SECONDS = 30
LONGEST_TRIAL = 3600


def on_throwaway_cluster(setup: Setup, trial: str, count: int) -> Figures | None:
    """None, with a message, where no cluster can run."""
    # Only the runner has the tests on its path.
    from harness.kubernetes import can_start_cluster, throwaway_cluster

    if not can_start_cluster():
        print("Skipped: starting a Kubernetes cluster needs root and cgroup v1.", file=sys.stderr)
        return None
    with throwaway_cluster() as cluster:
        cluster.kubectl("create", "--filename", CRDS)
        arguments = [trial, count, setup.muster, setup.folder, cluster.kubeconfig.parent]
        command = [*cluster.prefix, sys.executable, __file__, *map(str, arguments)]
        figures: Figures = json.loads(subprocess.check_output(command, timeout=LONGEST_TRIAL))
    return figures


class Api:
    """One connection to the API server, which is kept alive."""

    def __init__(self, pki: Path):
        self.pki = pki
        context = ssl.create_default_context(cafile=pki / "ca.crt")
        context.load_cert_chain(pki / "admin.crt", pki / "admin.key")
        server = re.search(r"https://([\d.:]+)", (pki / "admin.conf").read_text())
        assert server, "the kubeconfig names no server"
        self.connection = http.client.HTTPSConnection(server[1], context=context, timeout=PATIENCE)

    def send(
        self, method: str, path: str, body: Document | None = None
    ) -> http.client.HTTPResponse:
        content = None if body is None else json.dumps(body).encode()
        self.connection.request(method, path, content, {"Content-Type": "application/json"})
        return self.connection.getresponse()

    def call(self, method: str, path: str, body: Document | None = None) -> Document:
        response = self.send(method, path, body)
        answer: Document = json.load(response)
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {answer}")
        return answer

    def exists(self, path: str) -> bool:
        response = self.send("GET", path)
        response.read()
        return response.status == 200

    def versions(self, collection: str) -> dict[str, str]:
        """Each object's resourceVersion, by its UID."""
        found: dict[str, str] = {}
        query = {"limit": "500"}
        while True:
            page = self.call("GET", f"{collection}?{urlencode(query)}")
            for item in page["items"]:
                found[item["metadata"]["uid"]] = item["metadata"]["resourceVersion"]
            query["continue"] = page["metadata"].get("continue", "")
            if not query["continue"]:
                return found


@dataclass(frozen=True)
class Operator:
    pid: int
    address: str

    def metric(self, name: str) -> float:
        connection = http.client.HTTPConnection(self.address, timeout=PATIENCE)
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
        connection.close()
        return float(re.findall(rf"^muster_operator_{name} (\S+)$", text, re.MULTILINE)[0])

    def megabytes(self, field: str) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s+(\d+) kB", status)[0]) * 1024 / 1e6

    def settle(self, quiet_seconds: float) -> None:
        """Waits until it has nothing to do, and has looked at no job for that long."""
        deadline = time.monotonic() + LONGEST_TRIAL
        while time.monotonic() < deadline:
            looks = self.metric("reconciles_total")
            time.sleep(quiet_seconds)
            if self.metric("queue_depth") == 0 and self.metric("reconciles_total") == looks:
                return
        raise TimeoutError("the operator never came to rest")


@contextmanager
def running_operator(setup: Setup) -> Iterator[Operator]:
    command = [str(setup.muster), "operator", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            operator = Operator(process.pid, urlsplit(process.stdout.readline().split()[-1]).netloc)
            wait_for("the operator to lead", lambda: operator.metric("leading") or None)
            yield operator
        finally:
            process.terminate()


def unschedulable_job(name: str, nodes: int) -> Document:
    # No scheduler has this name, so nothing else writes to the pods.
    kubernetes = {"image": "example/train:1", "podTemplate": {"spec": {"schedulerName": "nobody"}}}
    return {
        "apiVersion": "muster.dev/v1",
        "kind": "TrainingJob",
        "metadata": {"name": name},
        "spec": {"command": ["python", "train.py"], "nodes": nodes, "kubernetes": kubernetes},
    }


def start_trial(setup: Setup, api: Api, samples: int) -> Figures:
    events = Api(api.pki).send("GET", f"{PODS}?watch=true&labelSelector=muster.dev/job")
    numbers = itertools.count()
    pod_specs: list[Document] = []

    def job_milliseconds() -> float:
        job = unschedulable_job(f"job-{next(numbers)}", nodes=2)
        pod_specs.clear()
        started = time.perf_counter()
        uid = api.call("POST", JOBS, job)["metadata"]["uid"]
        while len(pod_specs) < 2:
            event = json.loads(events.readline())
            pod = event["object"]
            if event["type"] == "ADDED" and pod["metadata"]["ownerReferences"][0]["uid"] == uid:
                pod_specs.append(pod["spec"])
        return (time.perf_counter() - started) * 1000

    def write_milliseconds() -> float:
        pod = {"metadata": {"name": f"plain-{next(numbers)}"}, "spec": pod_specs[0]}
        # Its status and events come after the pods, and would slow the write that is our unit.
        operator.settle(0.1)
        started = time.perf_counter()
        api.call("POST", PODS, pod)
        return (time.perf_counter() - started) * 1000

    with running_operator(setup) as operator:
        job, write = replace(setup, rounds=samples).medians(job_milliseconds, write_milliseconds)
    return {"job_ms": job, "write_ms": write}


def scale_trial(setup: Setup, api: Api, jobs: int) -> Figures:
    def post(numbers: range) -> None:
        own = Api(api.pki)
        for number in numbers:
            own.call("POST", JOBS, unschedulable_job(f"job-{number}", PODS_PER_HELD_JOB))

    with running_operator(setup) as operator:
        with ThreadPoolExecutor() as pool:
            list(pool.map(post, [range(0, jobs, 2), range(1, jobs, 2)]))
        # A change of progress alone may be written five seconds late.
        operator.settle(6)
        before = api.versions(JOBS) | api.versions(PODS)
        if len(before) != jobs * (1 + PODS_PER_HELD_JOB):
            raise RuntimeError(f"{jobs} jobs and their pods are only {len(before)} objects")
        writes = operator.metric("api_writes_total")
        time.sleep(IDLE_SECONDS)
        figures = {
            "idle_writes": operator.metric("api_writes_total") - writes,
            "resident_mb": operator.megabytes("VmRSS"),
            "peak_mb": operator.megabytes("VmHWM"),
        }
    with running_operator(setup) as operator:
        wait_for("a look at every job", lambda: operator.metric("reconciles_total") >= jobs or None)
        operator.settle(2)
        figures["restart_writes"] = operator.metric("api_writes_total")
        figures["restart_peak_mb"] = operator.megabytes("VmHWM")
    after = api.versions(JOBS) | api.versions(PODS)
    figures["changed_objects"] = sum(before.get(uid) != after.get(uid) for uid in before | after)
    return figures


def main(trial: str, count: str, muster: str, folder: str, pki: str) -> None:
    setup = Setup(Path(muster), Path(sys.executable).parent, Path(folder), rounds=1)
    api = Api(Path(pki))
    wait_for("the cluster", lambda: (api.exists(JOBS) and api.exists(POD_ACCOUNT)) or None)
    figures = {"start": start_trial, "scale": scale_trial}[trial](setup, api, int(count))
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores", file=sys.stderr)
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
