"""One node's half of a timed collective: ADDRESS PORT RANK GPUS. It prints a PairResult."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import time
from datetime import timedelta
from typing import Any

PATIENCE = timedelta(seconds=60)
TRIES = 5
NUMBERS_ON_CPU, NUMBERS_ON_GPU = 1 << 21, 1 << 24
MATRIX_SIZE = 4096


def best_time(torch: Any, device: str, group: Any) -> float:
    """The best of several, so that only what lasts makes a node slow."""
    on_gpu = device != "cpu"
    ones = torch.ones(NUMBERS_ON_GPU if on_gpu else NUMBERS_ON_CPU)
    matrix = torch.ones(MATRIX_SIZE, MATRIX_SIZE).to(device) if on_gpu else None
    times = []
    for _ in range(TRIES):
        total = ones.to(device, copy=True)
        began = time.monotonic()
        if matrix is not None:
            torch.mm(matrix, matrix)
        torch.distributed.all_reduce(total, group=group)
        if on_gpu:
            torch.cuda.synchronize(device)
        times.append(time.monotonic() - began)
        if not torch.equal(total.cpu(), ones * 2):
            raise ArithmeticError(f"all_reduce gave a wrong sum on {device}")
    return min(times)


def run(address: str, port: int, rank: int, gpus: int) -> dict[str, Any]:
    try:
        import torch
        import torch.distributed as dist
    except Exception:
        return {"skipped": True}
    if not dist.is_available():
        return {"skipped": True}
    store = dist.TCPStore(address, port, 2, rank == 0, PATIENCE)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=2, timeout=PATIENCE)
    seconds = best_time(torch, "cpu", None)
    # A group for each GPU, since each may have an adapter of its own.
    for index in range(gpus if dist.is_nccl_available() else 0):
        torch.cuda.set_device(index)
        try:
            group = dist.new_group(backend="nccl", timeout=PATIENCE)
            seconds = max(seconds, best_time(torch, f"cuda:{index}", group))
        except Exception as error:
            raise RuntimeError(f"on cuda:{index}, {error}") from error
    # The first to leave may cut the other's barrier short, and both have passed by now.
    with contextlib.suppress(Exception):
        dist.barrier()
    return {"seconds": seconds}


def main() -> None:
    answer = os.dup(1)
    os.dup2(2, 1)  # NCCL prints there.
    try:
        result = run(sys.argv[1], *map(int, sys.argv[2:5]))
    except Exception as error:
        result = {"error": f"{type(error).__name__}: {error}".strip().splitlines()[0]}
    os.write(answer, f"\n{json.dumps(result)}\n".encode())
    os._exit(0)  # Taking down a broken group can hang.


if __name__ == "__main__":
    main()
