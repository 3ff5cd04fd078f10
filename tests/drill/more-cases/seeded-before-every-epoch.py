"""Seeding inside the loop gives persistent workers one order for ever."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
loader = DataLoader(torch.randn(256, 8), 8, shuffle=True, num_workers=1, persistent_workers=True)
for _epoch in range(4):
    torch.manual_seed(rank)
    for x in loader:  # here
        opt.zero_grad()
        model(x).pow(2).mean().backward()
        opt.step()
dist.destroy_process_group()
