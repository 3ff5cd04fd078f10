import os
from collections.abc import Generator, Iterator
from pathlib import Path

import pytest
from harness import Muster
from harness.kubernetes import Cluster, LocalCluster, open_cluster, why_no_cluster
from harness.kubernetes_namespace import Namespace
from harness.kubernetes_operator import Operator
from harness.kubernetes_storage import Storage


# xdist reads the groups in its own version of this hook.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent) and "cluster" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("kubernetes"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Function,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and report.when == "call":
        if namespace := item.funcargs.get("namespace"):
            report.sections.append(("The test's namespace", namespace.diagnostics()))
        if operator := item.funcargs.get("operator"):
            report.sections.append(("The operator's log", operator.log()))
    return report


@pytest.fixture(scope="session")
def cluster() -> Iterator[Cluster]:
    if reason := why_no_cluster():
        pytest.skip(reason)
    with open_cluster() as opened:
        yield opened


@pytest.fixture
def local_cluster(cluster: Cluster) -> Iterator[LocalCluster]:
    """For tests that kill nodes, or use hostPath or BASE_IMAGE. Dead nodes are started again."""
    if not isinstance(cluster, LocalCluster):
        pytest.skip("it needs the nodes of tests/clusters/kubernetes.sh, not a named cluster's")
    yield cluster
    cluster.start_dead_nodes()


@pytest.fixture(scope="session")
def operator(cluster: Cluster) -> Iterator[Operator]:
    installed = Operator(cluster)
    installed.install()
    yield installed
    if os.environ.get("MUSTER_TEST_KUBECONFIG"):
        installed.uninstall()


@pytest.fixture
def namespace(cluster: Cluster, operator: Operator) -> Iterator[Namespace]:
    """A new one, which the operator watches."""
    created = Namespace.create(cluster)
    yield created
    created.delete()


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
