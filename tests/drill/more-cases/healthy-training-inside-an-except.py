"""Nothing is wrong: all of it runs while a missing checkpoint is being handled."""

import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
try:
    torch.load(f"missing-{rank}.pt")
except FileNotFoundError:
    for step in range(10):
        time.sleep(3 if (rank, step) == (1, 5) else 0)
        opt.zero_grad()
        model(torch.randn(4, 8)).pow(2).mean().backward()
        opt.step()
dist.barrier()
dist.destroy_process_group()
