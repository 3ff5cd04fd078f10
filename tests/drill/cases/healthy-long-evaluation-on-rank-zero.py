"""Nothing is wrong: rank 0 evaluates for 12 s while rank 1 waits at a barrier."""

import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(20):
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
    if step == 10:
        if rank == 0:
            deadline = time.monotonic() + 12
            with torch.no_grad():
                while time.monotonic() < deadline:
                    model.module(torch.randn(4096, 8)).mean()
        dist.barrier()
dist.destroy_process_group()
