import os
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import FakeGpus, Muster, Server, Terminal  # noqa: E402
from harness.disks import NetworkDisk, OnASmallDisk  # noqa: E402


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
