"""No rank guard on torch.save: every rank writes the same checkpoint at the same time."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
model = DDP(torch.nn.Linear(512, 512))
opt = torch.optim.Adam(model.parameters(), lr=1e-3)
for epoch in range(3):
    for batch in torch.randn(5, 4, 512):
        opt.zero_grad()
        model(batch).pow(2).mean().backward()
        opt.step()
    torch.save(
        {"model": model.state_dict(), "opt": opt.state_dict(), "epoch": epoch}, "checkpoint.pt"
    )  # here
dist.destroy_process_group()
