from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Muster
from harness.kubernetes import Cluster, LocalCluster
from harness.kubernetes_namespace import Namespace
from harness.kubernetes_storage import Storage


# xdist reads the groups in its own version of this hook.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    for item in items:
        if "kubernetes_cluster" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("kubernetes"))


@pytest.fixture(scope="session")
def cluster(kubernetes_cluster: Cluster) -> Cluster:
    return kubernetes_cluster


@pytest.fixture
def local_cluster(cluster: Cluster) -> Iterator[LocalCluster]:
    """For tests that kill nodes, or use hostPath or BASE_IMAGE. Dead nodes are started again."""
    if not isinstance(cluster, LocalCluster):
        pytest.skip("it needs the nodes of tests/clusters/kubernetes.sh, not a named cluster's")
    yield cluster
    cluster.start_dead_nodes()


@pytest.fixture
def storage(local_cluster: LocalCluster, namespace: Namespace, tmp_path: Path) -> Iterator[Storage]:
    """The cluster has no StorageClass until this offers one."""
    made = Storage(namespace, tmp_path / "volumes")
    yield made
    made.close()


@pytest.fixture
def muster(cluster: Cluster, namespace: Namespace, tmp_path: Path) -> Iterator[Muster]:
    """The CLI on the cluster's network, with a kubeconfig that selects the test's namespace."""
    user = cluster.muster(tmp_path, namespace.name)
    yield user
    user.close()
