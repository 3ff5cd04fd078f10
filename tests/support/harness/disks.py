"""Disks that fill, stall or show files late. Making them needs root."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.muster import Document, Muster
from harness.scripts import until_exists
from harness.waiting import wait_until


class OnASmallDisk(Muster):
    """Its home is a tmpfs in a mount namespace of its own."""

    def __init__(self, outside: Muster):
        (outside.folder / "home").mkdir()
        script = "mount -t tmpfs -o size=4m,mode=700 tmpfs home && echo mounted && exec sleep 600"
        self.holder = outside.start_program(["unshare", "--mount", "sh", "-c", script])
        self.holder.wait_for_text("mounted")
        super().__init__(outside.folder, prefix=["nsenter", "-m", "-t", self.holder.process.pid])
        self._numbers = outside._numbers

    @property
    def home(self) -> Path:
        return Path(f"/proc/{self.holder.process.pid}/root{self.env['MUSTER_HOME']}")

    def fill(self, leaving: int = 0) -> None:
        with (self.home / "filler").open("ab", buffering=0) as filler:
            with pytest.raises(OSError, match="No space"):
                while True:
                    filler.write(bytes(4096))
            filler.truncate(filler.tell() - leaving)


class NetworkDisk:
    """A FUSE mount at `path`, which stands in for NFS."""

    def __init__(self, folder: Path):
        backing, self.path, self.control = (folder / it for it in ("backing", "nfs", "control"))
        for each in (backing, self.path, self.control):
            each.mkdir()
        backing.chmod(0o1777)
        (self.control / "hidden").touch()
        server = Path(__file__).with_name("network_disk_server.py")
        command = ["/usr/bin/python3", "-I", server, backing, self.path, self.control]
        self.server = subprocess.Popen(command)
        wait_until(self.path.is_mount, "the mount")

    @contextmanager
    def stalled(self) -> Iterator[None]:
        (self.control / "stall").touch()
        try:
            yield
        finally:
            (self.control / "stall").unlink()

    @contextmanager
    def hiding(self, pattern: str, process: str) -> Iterator[None]:
        (self.control / "refused").write_text("")
        (self.control / "hidden").write_text(f"{process} {pattern}")
        try:
            yield
        finally:
            (self.control / "hidden").write_text("")

    def wait_for_refusals(self, count: int) -> None:
        refused = self.control / "refused"
        wait_until(lambda: refused.read_text().count("\n") >= count, "more looks at what is hidden")

    def close(self) -> None:
        subprocess.run(["umount", "--lazy", self.path], check=True)
        self.server.kill()
        self.server.wait()


def check_a_stall_costs_nothing(user: Muster, disk: NetworkDisk) -> Document:
    """Two nodes print for longer than `nodeTimeout`, and end, all while their home stalls."""
    steps = "for step in $(seq 50); do echo loss=$step; sleep 0.1; done"
    shell = f"{until_exists('go')}; {steps}; : >done$RANK"
    policy = {"nodeTimeout": "3s", "maxRestarts": 1}
    job = user.submit(shell=shell, nodes=2, failurePolicy=policy)
    user.wait_for_phase(job, "Running")
    with disk.stalled():
        user.write("go", "")
        wait_until(lambda: len(list(user.folder.glob("done?"))) == 2, "the ranks to finish")
    user("wait", job)
    status = user.status(job)
    assert (len(status["attempts"]), status.get("warnings", [])) == (1, [])
    lines = [f"loss={step}" for step in range(1, 51)]
    assert [user("logs", job).lines_of(rank) for rank in (0, 1)] == [lines, lines]
    assert user("metrics", job).out.count("loss=") == len(lines)
    return status
