"""Nothing is wrong: each trial has its own number of ranks, and the first fails and is pruned."""

import os
from datetime import timedelta

import torch
import torch.distributed as dist


def trial(rank, size):
    store = f"file://{os.path.abspath(str(size))}"
    dist.init_process_group("gloo", store, timedelta(seconds=5), world_size=size, rank=rank)
    if rank == 2:
        dist.barrier()
    total = torch.ones(4)
    dist.all_reduce(total)
    dist.destroy_process_group()


for size in (3, 2):
    try:
        torch.multiprocessing.start_processes(trial, (size,), size, start_method="fork")
    except torch.multiprocessing.ProcessRaisedException:
        print("pruned")
