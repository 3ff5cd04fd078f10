"""Starts the ranks of tests/e2e/library/rank.cpp with no launcher, on one host or several."""

import os
import socket
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from harness.emulated_gpu import emulate_gpus
from harness.muster import BIN, Muster, Started
from harness.network import address_of, connected_hosts

BUILD = BIN.parent
RANK_PROGRAM = BUILD / "tests/library-rank"

needs_library = pytest.mark.skipif(
    not (BIN / "muster-train").exists(), reason="built with RUNTIME=off"
)


def give_emulated_gpus(muster: Muster) -> None:
    if not (BUILD / "lib/libmuster-nccl.so").exists():
        pytest.skip("built without NCCL")
    emulate_gpus(muster)


@dataclass(frozen=True)
class Layout:
    hosts: tuple[int, ...]  # of each rank
    transport: str
    shared_memory: bool = True
    gpus: tuple[int, ...] = ()  # of each rank, on the emulator

    @property
    def size(self) -> int:
        return len(self.hosts)


LAYOUTS = {
    "1": Layout((0,), "no other rank"),
    "2": Layout((0, 0), "shared memory"),
    "3": Layout((0, 0, 0), "shared memory"),
    "4": Layout((0, 0, 0, 0), "shared memory"),
    "2-on-tcp": Layout((0, 0), "TCP", shared_memory=False),
    "2+2": Layout((0, 0, 1, 1), "shared memory and TCP"),
    "1+3": Layout((0, 1, 1, 1), "shared memory and TCP"),
    "1+1+1": Layout((0, 1, 2), "TCP"),
    "2+2-in-turns": Layout((0, 1, 0, 1), "shared memory and TCP"),
}
GPU_LAYOUTS = {
    "3-on-nccl": Layout((0, 0, 0), "NCCL", gpus=(0, 1, 2)),
    "2-on-one-gpu": Layout((0, 0), "shared memory", gpus=(0, 0)),
}


def on_layouts(*names: str) -> pytest.MarkDecorator:
    """Gives a test each of these as `layout`; with no names, all on the CPU."""
    names, known = names or tuple(LAYOUTS), LAYOUTS | GPU_LAYOUTS
    return pytest.mark.parametrize("layout", [known[name] for name in names], ids=names)


class Ranks:
    def __init__(self, muster: Muster, layout: Layout, cleanup: ExitStack) -> None:
        self.layout = layout
        self.folder = muster.folder
        if hosts := max(layout.hosts):
            if os.geteuid() != 0:
                pytest.skip("network namespaces need root")
            self._prefixes = [host.prefix for host in connected_hosts(hosts + 1, cleanup)]
            address, port = address_of(0), 29500
        else:
            self._prefixes = [[]]
            address, port = "localhost", hold_a_port(cleanup)
        if layout.gpus:
            give_emulated_gpus(muster)
        self._user = muster.with_env(
            WORLD_SIZE=layout.size,
            MASTER_ADDR=address,
            MASTER_PORT=port,
            OMP_NUM_THREADS=1,
            MUSTER_SHARED_MEMORY=None if layout.shared_memory else "off",
        )

    def start(self, scenario: str) -> list[Started]:
        devices = [f"cuda:{gpu}" for gpu in self.layout.gpus] or [None] * self.layout.size
        return [
            self._user.with_env(RANK=rank, MUSTER_DEVICE=devices[rank]).start_program(
                [*self._prefixes[host], RANK_PROGRAM, scenario]
            )
            for rank, host in enumerate(self.layout.hosts)
        ]

    def finish(self, rank: Started) -> list[str]:
        """Its lines, but for the first, which must name the layout's transport."""
        first, *others = rank.finish().out.splitlines()
        assert first == f"transport: {self.layout.transport}"
        return others

    def run(self, scenario: str) -> list[list[str]]:
        return [self.finish(rank) for rank in self.start(scenario)]


def hold_a_port(cleanup: ExitStack) -> int:
    """As muster does: rank 0 can still listen on it, and the kernel gives it to nobody else."""
    family = socket.AF_INET6 if socket.has_dualstack_ipv6() else socket.AF_INET
    holder = cleanup.enter_context(socket.socket(family))
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("", 0))
    return holder.getsockname()[1]
