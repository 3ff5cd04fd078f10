"""Starts a job's ranks with no launcher, alike for muster's programs and for their peers."""

import os
import queue
import re
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from measuring import Command

PATIENCE = 600
# Without this, glibc gives large blocks back to the kernel in every step.
ALLOCATOR = "glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=1073741824"


class Ranks:
    """One rank for each of `devices`. They are killed at the end of the `with` block."""

    def __init__(
        self, command: Command, devices: Sequence[str], variables: Mapping[str, str] | None = None
    ) -> None:
        self._name = " ".join(map(str, command))
        self._lines: queue.Queue[str] = queue.Queue()
        self._processes: list[subprocess.Popen[str]] = []
        with ExitStack() as cleanup:
            self._errors = cleanup.enter_context(tempfile.TemporaryFile("a+", errors="replace"))
            inherited = {
                name: text
                for name, text in os.environ.items()
                if not name.startswith(("MUSTER_", "TORCHELASTIC_"))
            }
            common = inherited | {
                "WORLD_SIZE": str(len(devices)),
                "MASTER_ADDR": "localhost",
                "MASTER_PORT": str(hold_a_port(cleanup)),
                "GLOO_SOCKET_IFNAME": "lo",
                "NCCL_SOCKET_IFNAME": "lo",
                "GLIBC_TUNABLES": ALLOCATOR,
                "OMP_NUM_THREADS": "1",
                **(variables or {}),
            }
            self.began = time.perf_counter()
            for rank, device in enumerate(devices):
                process = subprocess.Popen(
                    command,
                    env=common | {"RANK": str(rank), "MUSTER_DEVICE": device},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE if rank == 0 else subprocess.DEVNULL,
                    stderr=self._errors,
                    text=True,
                    # As launchers do. The kernel may share the processors out by session.
                    start_new_session=True,
                )
                cleanup.enter_context(process)
                cleanup.callback(process.kill)
                self._processes.append(process)
            self._reader = threading.Thread(target=self._read)
            self._reader.start()
            cleanup.callback(self._reader.join)
            cleanup.callback(self._processes[0].kill)
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> "Ranks":
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def tell(self, line: str) -> None:
        for process in self._processes:
            print(line, file=process.stdin, flush=True)

    def expect(self, pattern: str) -> re.Match[str]:
        """The next line of rank 0's that has it."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            has_ended = not self._reader.is_alive()
            try:
                if match := re.search(pattern, self._lines.get(timeout=0.5)):
                    return match
            except queue.Empty:
                self.check()
                if has_ended:
                    break
        raise self._failure(f"did not print {pattern!r}")

    def check(self) -> None:
        for rank, process in enumerate(self._processes):
            if code := process.poll():
                raise self._failure(f"ended with {code} on rank {rank}")

    def finish(self) -> None:
        try:
            for process in self._processes:
                process.wait(PATIENCE)
                self.check()
        except subprocess.TimeoutExpired:
            raise self._failure("did not end") from None

    def _read(self) -> None:
        for line in self._processes[0].stdout or []:
            self._lines.put(line)

    def _failure(self, what: str) -> RuntimeError:
        self._errors.seek(0)
        return RuntimeError(f"`{self._name}` {what}:\n{self._errors.read()}")


def hold_a_port(cleanup: ExitStack) -> int:
    """Rank 0 can still listen on it, and the kernel gives it to nobody else."""
    family = socket.AF_INET6 if socket.has_dualstack_ipv6() else socket.AF_INET
    holder = cleanup.enter_context(socket.socket(family))
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("", 0))
    return int(holder.getsockname()[1])
