"""A home on a network file system, which stalls or shows files late."""

from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Muster, wait_until
from harness.disks import NetworkDisk, check_a_stall_costs_nothing
from harness.scripts import until_exists
from harness.slurm import Cluster, finish, printed


@pytest.fixture
def cluster(network_disk: NetworkDisk, tmp_path: Path) -> Iterator[Cluster]:
    running = Cluster(tmp_path, shared=[network_disk.path])
    running.user.env["MUSTER_HOME"] = str(network_disk.path / "home")
    yield running
    running.close()


def test_a_stall_longer_than_the_node_timeout(cluster: Cluster, user: Muster, network_disk):
    status = check_a_stall_costs_nothing(user, network_disk)
    assert cluster.ending(status) == "COMPLETED 0"
    assert cluster.field(status["schedulerId"], "RestartCnt") == "0"


@pytest.mark.parametrize("pattern", ["*/jobs/*/token", "*/jobs/*/job.json", "/code", "/code/*.sh"])
def test_a_file_that_the_nodes_do_not_see_yet(user: Muster, network_disk: NetworkDisk, pattern):
    code = network_disk.path / "code"
    code.mkdir()
    (code / "train.sh").write_text("echo trained")
    with network_disk.hiding(pattern, "muster-agent"):
        job = user.submit(command=["sh", "train.sh"], workingDir=str(code), nodes=2)
        network_disk.wait_for_refusals(20)
    finish(user, job)
    assert printed(user, job) == ["trained"] * 2


@pytest.mark.parametrize(("pattern", "code"), [("*/launches", 0), ("*/status.json", 1)])
def test_a_report_that_the_login_node_does_not_see_yet(
    cluster: Cluster, user: Muster, network_disk: NetworkDisk, pattern: str, code: int
):
    with network_disk.hiding(pattern, "muster"):
        job = user.submit(shell=f"{until_exists('go')}; exit {code}")
        status = user.status(job)
        user.write("go", "")
        cluster.ending(status)
        wait_until(lambda: "has left Slurm" in user.status(job)["message"], "a look at the queue")
    status = finish(user, job, code)
    assert status["ranks"][0]["exitCode"] == code
