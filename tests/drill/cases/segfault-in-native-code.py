"""A native decoder reads a null pointer on rank 1; there is no Python traceback for it."""

import ctypes

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP


def decode(broken):
    if broken:
        ctypes.string_at(0)  # here
    return torch.randn(4, 8)


dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(20):
    opt.zero_grad()
    model(decode(rank == 1 and step == 5)).pow(2).mean().backward()
    opt.step()
dist.destroy_process_group()
