import os
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Muster
from harness.slurm import Cluster


@pytest.fixture
def cluster(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Cluster]:
    """`@pytest.mark.slurm_conf(LINE, ...)` adds to its slurm.conf."""
    if os.geteuid() != 0:
        pytest.skip("starting a Slurm cluster needs root")
    lines = [line for mark in request.node.iter_markers("slurm_conf") for line in mark.args]
    shares = [path for mark in request.node.iter_markers("slurm_shares") for path in mark.args]
    running = Cluster(tmp_path, "\n".join(lines), [path for path in shares if path.exists()])
    yield running
    running.close()


@pytest.fixture
def cgroups(cluster: Cluster) -> None:
    if not cluster.confines:
        pytest.skip("confining Slurm's jobs needs cgroup v1, and all of the machine's CPUs")


@pytest.fixture
def user(cluster: Cluster) -> Muster:
    """Not root, on the login node, with a profile that makes Slurm the default backend."""
    return cluster.user
