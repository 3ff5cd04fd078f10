"""Job::all_reduce of float32 on 2 ranks, beside gloo's from Python, and beside memcpy."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from measuring import Command, Comparison, Setup
from ranks import Ranks

PEER = Path(__file__).resolve().parents[1] / "peers/all_reduce.py"
LARGEST = 25 << 20
# Name, bytes, repeats for ours and for gloo's, and the least ratio in shared memory.
SIZES = [
    ("4 KB", 4 << 10, 10_000, 500, 50),
    ("1 MB", 1 << 20, 300, 100, None),
    ("25 MB", LARGEST, 20, 10, 3.5),
]


def sampler(ranks: Ranks, operation: str, size: int, repeats: int) -> Callable[[], float]:
    def sample() -> float:
        ranks.tell(f"{operation} {size} {repeats}")
        return float(ranks.expect(r"microseconds=(\S+)")[1])

    return sample


def run(setup: Setup) -> list[Comparison]:
    if not setup.muster.with_name("muster-train").exists():
        print("Skipped: built with RUNTIME=off", file=sys.stderr)
        return []
    program = setup.muster.parents[1] / "bench/time-all-reduce"
    rows = []
    with ExitStack() as cleanup:

        def start(command: Command, transport: str, **variables: str) -> Ranks:
            ranks = cleanup.enter_context(Ranks(command, ["cpu", "cpu"], variables))
            if (used := ranks.expect(r"transport=(.+)")[1]) != transport:
                raise RuntimeError(f"{command} uses {used}, and not {transport}")
            return ranks

        memory = start([program], "shared memory")
        tcp = start([program], "TCP", MUSTER_SHARED_MEMORY="off")
        gloo = start([setup.python_bin / "python", PEER], "gloo")
        for name, size, repeats, peer_repeats, target in SIZES:
            copies = ["copy_alone", "copy_on_all"] if size == LARGEST else []
            in_memory, on_tcp, theirs, *copied = setup.medians(
                sampler(memory, "all_reduce", size, repeats),
                sampler(tcp, "all_reduce", size, repeats),
                sampler(gloo, "all_reduce", size, peer_repeats),
                *(sampler(memory, copy, size, repeats) for copy in copies),
            )
            shared = f"all-reduce of {name} in shared memory"
            rows += [
                Comparison(shared, "µs", in_memory, "gloo", theirs, least_ratio=target),
                Comparison(f"all-reduce of {name} on TCP", "µs", on_tcp, "gloo", theirs),
            ]
            peers = ["one memcpy, alone", "one memcpy on each rank at once"]
            rows += [
                Comparison(shared, "µs", in_memory, peer, spent)
                for peer, spent in zip(peers, copied, strict=False)
            ]
    return rows
