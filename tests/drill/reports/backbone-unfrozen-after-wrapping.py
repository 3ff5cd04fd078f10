"""DDP only averages what needed a gradient when it wrapped; the backbone, unfrozen later, drifts
apart."""

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
backbone = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8)).requires_grad_(False)
head = nn.Linear(8, 1)
model = DDP(nn.Sequential(backbone, head))
opt = torch.optim.SGD(head.parameters(), lr=0.05)
for epoch in range(8):
    if epoch == 2:
        backbone.requires_grad_(True)  # here
        opt.add_param_group({"params": backbone.parameters()})
    for batch in torch.randn(20, 4, 8):
        opt.zero_grad()
        (model(batch) - batch[:, :1]).pow(2).mean().backward()
        opt.step()
print(f"rank {dist.get_rank()} ends with {backbone[0].weight.sum():.4f}")
dist.destroy_process_group()
