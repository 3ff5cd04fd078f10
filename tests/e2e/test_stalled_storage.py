"""A home on a file system that stalls."""

import psutil
import pytest
from harness import Muster, wait_until
from harness.disks import NetworkDisk, check_a_stall_costs_nothing
from harness.scripts import until_exists


@pytest.fixture
def user(muster: Muster, network_disk: NetworkDisk) -> Muster:
    return muster.with_env(MUSTER_HOME=network_disk.path / "home")


def test_a_stall_longer_than_the_node_timeout(user: Muster, network_disk: NetworkDisk):
    check_a_stall_costs_nothing(user, network_disk)


def test_a_flood_waits_for_the_disk_and_arrives_whole(user: Muster, network_disk: NetworkDisk):
    size = 100 << 20
    flood = f"import sys; sys.stdout.write(('x' * 1023 + '\\n') * {size >> 10})"
    shell = f'{until_exists("go")}; PYTHONPATH= exec python -c "{flood}"'
    job = user.submit(shell=shell, metrics={"fromOutput": False})
    rank = psutil.Process(user.wait_for_phase(job, "Running")["ranks"][0]["pid"])
    agent = rank.parent()
    before, read_before = agent.memory_info().rss, agent.io_counters().read_chars
    with network_disk.stalled():
        user.write("go", "")
        wait_until(lambda: agent.io_counters().read_chars - read_before > 7 << 20, "the flood")
        reads = agent.io_counters().read_count
        wait_until(lambda: agent.io_counters().read_count > reads + 500, "the agent to go on")
        assert agent.memory_info().rss - before < size / 2
    user("wait", job)
    assert (user.home / "jobs" / job / "launches/1/attempt-1/rank-0.log").stat().st_size == size


def test_a_signal_stops_the_ranks_during_a_stall(user: Muster, network_disk: NetworkDisk):
    job = user.submit(command=["sleep", "600"])
    rank = psutil.Process(user.wait_for_phase(job, "Running")["ranks"][0]["pid"])
    with network_disk.stalled():
        rank.parents()[2].terminate()
        wait_until(lambda: not rank.is_running(), "the rank to be stopped")
    user("wait", job, code=130)
