"""Rank 0 validates through the DDP wrapper, whose forward broadcasts the BatchNorm buffers."""

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
model = DDP(nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Linear(8, 1)))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for _epoch in range(3):
    model.train()
    for batch in torch.randn(5, 4, 8):
        opt.zero_grad()
        model(batch).pow(2).mean().backward()
        opt.step()
    if dist.get_rank() == 0:
        model.eval()
        with torch.no_grad():
            print("val", model(torch.randn(16, 8)).pow(2).mean().item())  # here
    dist.barrier()
dist.destroy_process_group()
