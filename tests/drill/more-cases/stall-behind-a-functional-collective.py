"""Rank 0 waits inside an operator, as DTensor does."""

import time

import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as functional

dist.init_process_group("gloo")
rank = dist.get_rank()
if rank == 1:
    time.sleep(600)  # here
print(functional.all_reduce(torch.ones(4), "sum", dist.group.WORLD) + 1)
