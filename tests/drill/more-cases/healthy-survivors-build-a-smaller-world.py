"""A rank leaves. Its peers catch the error in backward, and meet again."""

import os
import time
from datetime import timedelta

import torch
import torch.distributed as dist


def train(steps):
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
    for _ in range(steps):
        model(torch.ones(4, 8)).sum().backward()


rank = int(os.environ["RANK"])
dist.init_process_group("gloo", timeout=timedelta(seconds=12))
try:
    train(5 if rank == 1 else 10)
except RuntimeError:
    time.sleep(4 if rank == 0 else 0)
    dist.destroy_process_group()
    address = f"file://{os.path.abspath('smaller')}"
    dist.init_process_group("gloo", address, rank=rank // 2, world_size=2)
    train(10)
    dist.barrier()
