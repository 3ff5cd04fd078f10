"""As time_all_reduce.cpp, on gloo."""

import sys
import time

import torch
import torch.distributed as dist
from joining import join


def microseconds_of_all_reduce(size: int, repeats: int) -> float:
    values = torch.zeros(size // 4)
    dist.all_reduce(values)
    dist.barrier()
    began = time.perf_counter()
    for _ in range(repeats):
        dist.all_reduce(values)
    return (time.perf_counter() - began) / repeats * 1e6


def main() -> None:
    join("gloo")
    print("transport=gloo", flush=True)
    for request in sys.stdin:
        _, size, repeats = request.split()
        print(f"microseconds={microseconds_of_all_reduce(int(size), int(repeats))}", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
