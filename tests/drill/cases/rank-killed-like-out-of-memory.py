"""Rank 2 gets SIGKILL, as the kernel sends when memory runs out, and leaves no message at all."""

import os
import signal

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(20):
    if rank == 2 and step == 5:
        os.kill(os.getpid(), signal.SIGKILL)  # stands in for the kernel
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
dist.destroy_process_group()
