"""One caption sends a regular expression into endless backtracking on rank 1. It holds the GIL,
so no other Python thread in that process can run."""

import re

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(20):
    caption = "a" * 64 + "!" if (rank, step) == (1, 5) else "a small cat"
    is_clean = re.fullmatch(r"(\w+\s?)+", caption)  # here
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
dist.destroy_process_group()
