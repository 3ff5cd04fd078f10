"""The loss overflows on every rank."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=1e6)
for _step in range(40):
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()  # here
    opt.step()
dist.destroy_process_group()
