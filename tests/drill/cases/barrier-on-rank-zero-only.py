"""The barrier after saving is indented under the rank check; the other ranks go on training."""

import io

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
    if rank == 0 and step == 5:
        torch.save(model.module.state_dict(), io.BytesIO())
        dist.barrier()  # here
dist.destroy_process_group()
