"""Rank 1 is suspended by SIGSTOP, as by a forgotten debugger, and rank 0 waits for it."""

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
    if rank == 1 and step == 5:
        os.kill(os.getpid(), signal.SIGSTOP)  # here
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
dist.destroy_process_group()
