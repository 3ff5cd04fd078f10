"""The call that failed never retires, and is not what the survivors later wait in."""

import contextlib
import os
import time
from datetime import timedelta

import torch
import torch.distributed as dist


def train(group, steps, pause):
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1), process_group=group)
    for step in range(steps):
        time.sleep(pause if step == 2 else 0)
        model(torch.ones(4, 8)).sum().backward()


rank = int(os.environ["RANK"])
dist.init_process_group("gloo", timeout=timedelta(seconds=12))
spare = dist.new_group([0, 1])
with contextlib.suppress(RuntimeError):
    train(None, 5 if rank == 2 else 10, 0)
if rank < 2:
    train(spare, 5, 5 * rank)
    dist.barrier(spare)
