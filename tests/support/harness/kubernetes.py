"""A real Kubernetes cluster: a throwaway one, or one that the user names.

MUSTER_TEST_KUBECONFIG names a cluster that already has muster's images, or can pull them.
MUSTER_TEST_CLUSTER_DIR names one that tests/clusters/kubernetes.sh has started; it is left running.
"""

import filecmp
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.muster import BIN, ROOT, Document, Muster, Result, Word, as_text
from harness.waiting import PATIENCE

SCRIPT = ROOT / "tests/clusters/kubernetes.sh"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
# `make test` installs the pinned programs here.
PROGRAMS = [CACHE / f"muster/programs/kubernetes-{group}/bin" for group in ("clients", "servers")]
PATH = os.pathsep.join([*map(str, PROGRAMS), os.environ["PATH"], "/usr/sbin", "/sbin"])


def run(*command: Word, code: int | None = 0, input: str = "") -> Result:
    """Runs a program with the pinned ones on PATH; checks its exit code unless `code` is None."""
    words = [str(word) for word in command]
    # Longer than the waits that these programs are told to make, so that they get to say why.
    done = subprocess.run(
        words,
        env=os.environ | {"PATH": PATH},
        input=input.encode(),
        capture_output=True,
        timeout=5 * PATIENCE,
    )
    result = Result(done.returncode, as_text(done.stdout), as_text(done.stderr))
    assert code in (None, result.code), f"{words}: exit {result.code}\n{result.out}{result.err}"
    return result


def has_program(name: str) -> bool:
    return shutil.which(name, path=PATH) is not None


def can_start_cluster() -> bool:
    return os.geteuid() == 0 and Path("/sys/fs/cgroup/memory").is_dir()


def why_no_cluster() -> str | None:
    """None where there must be a cluster, so that a missing program is a failure there."""
    if os.environ.get("MUSTER_TEST_KUBECONFIG") or os.environ.get("MUSTER_TEST_CLUSTER_DIR"):
        return None
    if can_start_cluster():
        return None
    return "a test cluster needs root and cgroup v1, and MUSTER_TEST_KUBECONFIG names no other"


class Cluster:
    """What can be done on any cluster. `prefix` runs a command on its network."""

    def __init__(self, kubeconfig: Path):
        self.kubeconfig = kubeconfig
        self.prefix = ["env", f"PATH={PATH}", f"KUBECONFIG={kubeconfig}"]

    def execute(self, *command: Word, code: int | None = 0, input: str = "") -> Result:
        return run(*self.prefix, *command, code=code, input=input)

    def kubectl(self, *arguments: Word, code: int | None = 0, input: str = "") -> Result:
        return self.execute("kubectl", *arguments, code=code, input=input)

    def helm(self, *arguments: Word, code: int | None = 0) -> Result:
        return self.execute("helm", *arguments, code=code)

    def get(self, *arguments: Word) -> Document:
        return json.loads(self.kubectl("get", *arguments, "-o", "json").out)

    def muster(self, folder: Path, namespace: str = "default") -> Muster:
        """A user of the CLI, with a kubeconfig of their own that selects `namespace`."""
        user = Muster(folder, prefix=self.prefix)
        config = self.kubectl("config", "view", "--minify", "--flatten", "-o", "json").out
        document = json.loads(config)
        document["contexts"][0]["context"]["namespace"] = namespace
        user.env["KUBECONFIG"] = str(user.write("kubeconfig", json.dumps(document), 0o600))
        # For kubectl, and for a kubeconfig's exec plugin.
        user.env["PATH"] += os.pathsep + PATH
        return user


class LocalCluster(Cluster):
    """The cluster of tests/clusters/kubernetes.sh. Its nodes, node1 and node2, see our files."""

    def __init__(self, folder: Path):
        super().__init__(folder / "pki/admin.conf")
        self.folder = folder
        self.prefix += [str(SCRIPT), "exec", str(folder)]
        self._dead_nodes: set[str] = set()

    def kill_node(self, node: str) -> None:
        self._dead_nodes.add(node)
        run(SCRIPT, "kill-node", self.folder, node.removeprefix("node"))

    def start_node(self, node: str) -> None:
        run(SCRIPT, "start-node", self.folder, node.removeprefix("node"))
        self._dead_nodes.discard(node)

    def start_dead_nodes(self) -> None:
        for node in sorted(self._dead_nodes):
            self.start_node(node)

    def signal_container(self, pod: Document, signal: str) -> None:
        """The first process of the pod's first container."""
        container = pod["status"]["containerStatuses"][0]["containerID"].partition("://")[2]
        node = pod["spec"]["nodeName"].removeprefix("node")
        run(SCRIPT, "signal", self.folder, node, container, signal)

    def import_images(self) -> None:
        """Builds muster's images from the programs under test, and imports those that changed."""
        names = [name for name in ("muster", "muster-train") if (BIN / name).exists()]
        run(ROOT / "scripts/build-images.sh", BIN, BIN.parent, *names)
        for name in names:
            archive = BIN.parent / f"{name}-image.tar"
            imported = self.folder / f"images/imported-{archive.name}.tar"
            if not (imported.exists() and filecmp.cmp(archive, imported)):
                run(SCRIPT, "import", self.folder, archive)


@contextmanager
def throwaway_cluster() -> Iterator[LocalCluster]:
    """Its logs are kept only if it cannot start."""
    folder = Path(tempfile.mkdtemp(prefix="muster-kubernetes-"))
    # Its input closes when we end, so it takes the cluster down even if we are killed.
    command = ["sh", "-c", 'read -r _; exec "$0" down "$1"', SCRIPT, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as undertaker:
        run(SCRIPT, "up", folder)
        yield LocalCluster(folder)
    assert undertaker.returncode == 0, f"the cluster in {folder} did not stop"
    shutil.rmtree(folder)


@contextmanager
def open_cluster() -> Iterator[Cluster]:
    """The cluster that the environment asks for, with muster's images if it is a local one."""
    if kubeconfig := os.environ.get("MUSTER_TEST_KUBECONFIG"):
        yield Cluster(Path(kubeconfig).resolve())
    elif folder := os.environ.get("MUSTER_TEST_CLUSTER_DIR"):
        cluster = LocalCluster(Path(folder).resolve())
        cluster.import_images()
        yield cluster
    else:
        with throwaway_cluster() as cluster:
            cluster.import_images()
            yield cluster
