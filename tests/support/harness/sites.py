"""One user on each backend, with a profile that sends every job there."""

import json
import os
import sys
import uuid
from pathlib import Path

from harness.kubernetes import LocalCluster
from harness.kubernetes_namespace import Namespace, host_python
from harness.muster import BIN, Document, Muster
from harness.processes import Marker
from harness.slurm import Cluster
from harness.ssh import Box


class Site:
    """A subclass adds what only its backend can be asked about a job."""

    # Whether ranks see the submitter's files and variables.
    shares_files = True
    advice_on_path = "add its folder to PATH"

    def __init__(self, user: Muster, defaults: Document, **settings: Document):
        self.user = user
        # Where a `notify.command` can write.
        self.notes_file = user.folder / "notes"
        user.write(".config/muster/profile.yaml", json.dumps({"defaults": defaults} | settings))

    def python(self, script: str) -> Document | None:
        """The part of a spec that runs it. None if the nodes have no Python."""
        return {"command": [sys.executable, "-c", script]}

    def finish(self, job: str, code: int = 0) -> Document:
        """Waits for the job, and checks that the backend agrees on how it ended."""
        self.user("wait", job, code=code)
        status = self.user.status(job)
        assert status["phase"] == {0: "Succeeded", 1: "Failed", 130: "Cancelled"}[code]
        self.check_ending(status)
        return status

    def check_ending(self, status: Document) -> None:
        pass

    @property
    def keep_note(self) -> str:
        """Ends a `notify.command`, so that `notes` has what it printed."""
        return f">>{self.notes_file}"

    def notes(self) -> str:
        return self.notes_file.read_text() if self.notes_file.exists() else ""

    def check_secret(self, secret: str) -> None:
        """Of a job called `job` that has it in `passEnv`: that it is stored nowhere in the open."""
        self.user.execute(["grep", "-r", secret, self.user.home], code=1)


def local_site(user: Muster) -> Site:
    return Site(user, {"backend": "local"})


def wrapped_site(user: Muster) -> Site:
    """The backend in tests/conformance/wrapped."""
    user.program = BIN.parent / "tests/wrapped/muster"
    site = Site(user, {"backend": "wrapped", "wrapped": {"wrapper": ["env"]}})
    site.advice_on_path = "the PATH that `wrapped.wrapper` leaves"
    return site


class SshSite(Site):
    shares_files = False
    advice_on_path = "activate yours in `setup`"

    def __init__(self, box: Box):
        code = box.user.write("project/train.py", "").parent
        where = {"ssh": {"host": "box"}, "workingDir": str(code), "gpusPerRank": 0}
        super().__init__(box.user, {"backend": "ssh"} | where)
        self.notes_file = box.home / "notes"


class SlurmSite(Site):
    """Its user has a home of their own, so that tests can share the cluster."""

    def __init__(self, cluster: Cluster):
        self.cluster = cluster
        folder = cluster.user.folder / uuid.uuid4().hex[:8]
        folder.mkdir()
        os.chown(folder, cluster.uid, cluster.uid)
        defaults = {"backend": "slurm", "gpusPerRank": 0}
        super().__init__(cluster.user_in(folder), defaults, slurm={"pollInterval": "1s"})

    def check_ending(self, status: Document) -> None:
        records = {"Succeeded": "COMPLETED 0", "Failed": "FAILED 1", "Cancelled": "CANCELLED"}
        assert self.cluster.ending(status) == records[status["phase"]]
        assert (Path(status["dir"]) / "slurm.log").read_text().count(status["message"]) == 1


class KubernetesSite(Site):
    shares_files = False
    # A pod's log quotes a command that fails.
    keep_note = ">&2; exit 1"

    def __init__(self, user: Muster, namespace: Namespace):
        self.namespace = namespace
        defaults = {
            "backend": "kubernetes",
            "kubernetes": {"image": namespace.shell_image, "storage": {"ephemeral": True}},
            # The nodes of a LocalCluster are on this machine, where it finds the ranks.
            "env": {Marker.NAME: user.marker.value},
        }
        super().__init__(user, defaults)

    def python(self, script: str) -> Document | None:
        if not isinstance(self.namespace.cluster, LocalCluster):
            return None
        return {"command": ["python", "-c", script], "kubernetes": host_python()}

    def check_ending(self, status: Document) -> None:
        jobs = self.namespace.get("trainingjobs")["items"]
        (name,) = [it["metadata"]["name"] for it in jobs if it["status"]["id"] == status["id"]]
        self.namespace.wait_for_condition(
            name, "Complete" if status["phase"] == "Succeeded" else "Failed"
        )
        self.namespace.wait_until_pods_stop(name)
        lines = self.user("logs", status["id"]).out.splitlines()
        printed = {line for line in lines if line.startswith("[rank")}
        assert printed <= set(self.namespace.logs(name).splitlines())
        for attempt in status["attempts"]:
            if "verdict" in attempt:
                self.namespace.wait_for_event(name, attempt["verdict"]["reason"])

    def notes(self) -> str:
        return self.namespace.logs("job")

    def check_secret(self, secret: str) -> None:
        assert secret not in json.dumps(self.namespace.get("tj,pods,events"))
        secrets = self.namespace.get("secrets")["items"]
        owners = [each["metadata"]["ownerReferences"] for each in secrets]
        assert [owner["name"] for (owner,) in owners] == ["job", "job"]
