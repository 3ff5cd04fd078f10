import os
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Muster
from harness.kubernetes_namespace import Namespace
from harness.sites import KubernetesSite, Site, SlurmSite, SshSite, local_site, wrapped_site
from harness.slurm import Cluster
from harness.ssh import Box

BACKENDS = [
    "local",
    "wrapped",
    "ssh",
    # Each of these clusters is started once, so one worker runs all of its tests.
    pytest.param("slurm", marks=pytest.mark.xdist_group("slurm")),
    pytest.param("kubernetes", marks=pytest.mark.xdist_group("kubernetes")),
]


@pytest.fixture(params=BACKENDS)
def site(request: pytest.FixtureRequest) -> Site:
    """A new backend adds its name above, and a fixture NAME_backend."""
    return request.getfixturevalue(f"{request.param}_backend")


@pytest.fixture
def user(site: Site) -> Muster:
    """The test fails if it leaves a process behind."""
    return site.user


@pytest.fixture
def local_backend(muster: Muster) -> Site:
    return local_site(muster)


@pytest.fixture
def wrapped_backend(muster: Muster) -> Site:
    return wrapped_site(muster)


@pytest.fixture
def ssh_backend(box: Box) -> Site:
    return SshSite(box)


@pytest.fixture(scope="module")
def slurm_cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    if os.geteuid() != 0:
        pytest.skip("starting a Slurm cluster needs root")
    running = Cluster(tmp_path_factory.mktemp("slurm"))
    yield running
    running.close()


@pytest.fixture
def slurm_backend(slurm_cluster: Cluster) -> Iterator[Site]:
    site = SlurmSite(slurm_cluster)
    yield site
    site.user.close(patience=30)


@pytest.fixture
def kubernetes_backend(
    request: pytest.FixtureRequest, namespace: Namespace, tmp_path: Path
) -> Iterator[Site]:
    request.node.funcargs["namespace"] = namespace  # so that a failure's report describes it
    site = KubernetesSite(namespace.cluster.muster(tmp_path, namespace.name), namespace)
    yield site
    site.user.close()
