"""One optimizer has no gradients for long, and most layers are frozen."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
frozen = [torch.nn.Linear(8, 8).requires_grad_(False) for _ in range(12)]
model, critic = DDP(torch.nn.Sequential(*frozen, torch.nn.Linear(8, 1))), torch.nn.Linear(1, 1)
optimizers = [torch.optim.SGD(it.parameters(), lr=0.01) for it in (critic, model)]
for _step in range(140):
    model(torch.randn(4, 8)).pow(2).mean().backward()
    for opt in optimizers:
        opt.step()
        opt.zero_grad()
dist.destroy_process_group()
