import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import FakeGpus, Muster, Server, Terminal  # noqa: E402
from harness.disks import NetworkDisk, OnASmallDisk  # noqa: E402
from harness.kubernetes import Cluster, open_cluster, why_no_cluster  # noqa: E402
from harness.kubernetes_namespace import Namespace  # noqa: E402
from harness.kubernetes_operator import Operator  # noqa: E402
from harness.ssh import Box  # noqa: E402


@pytest.fixture
def muster(tmp_path: Path) -> Iterator[Muster]:
    """The test fails if it leaves a process behind."""
    user = Muster(tmp_path)
    yield user
    user.close()


@pytest.fixture
def server(muster: Muster) -> Iterator[Server]:
    running = Server(muster)
    yield running
    running.stop()


@pytest.fixture(params=["direct", "server"])
def client(request: pytest.FixtureRequest, muster: Muster) -> Muster:
    """The CLI, once by itself and once as a server's client."""
    return muster if request.param == "direct" else request.getfixturevalue("server").client()


@pytest.fixture
def gpus(muster: Muster) -> FakeGpus:
    return FakeGpus(muster, 4)


@pytest.fixture
def terminal(muster: Muster) -> Iterator[Terminal]:
    opened = Terminal(muster)
    yield opened
    opened.close()


@pytest.fixture
def cramped(muster: Muster) -> Iterator[OnASmallDisk]:
    if os.geteuid() != 0:
        pytest.skip("mounting a small disk needs root")
    user = OnASmallDisk(muster)
    yield user
    user.holder.process.kill()
    user.close()


@pytest.fixture
def network_disk(tmp_path: Path) -> Iterator[NetworkDisk]:
    if os.geteuid() != 0 or not Path("/dev/fuse").exists():
        pytest.skip("mounting through FUSE needs root and /dev/fuse")
    disk = NetworkDisk(tmp_path)
    yield disk
    disk.close()


@pytest.fixture
def box(tmp_path: Path) -> Iterator[Box]:
    if os.geteuid() != 0:
        pytest.skip("a network namespace needs root")
    with ExitStack() as cleanup:
        yield Box(tmp_path, cleanup)


@pytest.fixture(scope="session")
def kubernetes_cluster() -> Iterator[Cluster]:
    if reason := why_no_cluster():
        pytest.skip(reason)
    with open_cluster() as opened:
        yield opened


@pytest.fixture(scope="session")
def operator(kubernetes_cluster: Cluster) -> Iterator[Operator]:
    installed = Operator(kubernetes_cluster)
    installed.install()
    yield installed
    if os.environ.get("MUSTER_TEST_KUBECONFIG"):
        installed.uninstall()


@pytest.fixture
def namespace(kubernetes_cluster: Cluster, operator: Operator) -> Iterator[Namespace]:
    """A new one, which the operator watches."""
    created = Namespace.create(kubernetes_cluster)
    yield created
    created.delete()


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
