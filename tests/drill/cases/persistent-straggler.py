"""Rank 1 loads every batch far more slowly than the others. The job finishes, at that rank's
pace."""

import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP


def load_batch():
    time.sleep(0.3 if rank == 1 else 0.01)  # here
    return torch.randn(4, 8)


dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for _step in range(40):
    opt.zero_grad()
    model(load_batch()).pow(2).mean().backward()
    opt.step()
dist.barrier()
dist.destroy_process_group()
