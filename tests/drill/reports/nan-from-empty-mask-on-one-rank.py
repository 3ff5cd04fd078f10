"""One of rank 1's batches has no labelled token: 0/0 there, and NaN weights everywhere from then
on."""

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 5))
opt = torch.optim.AdamW(model.parameters(), lr=0.01)
for step in range(100):
    mask = torch.zeros(16) if (rank, step) == (1, 20) else torch.ones(16)
    losses = F.cross_entropy(model(torch.randn(16, 8)), torch.randint(5, (16,)), reduction="none")
    loss = (losses * mask).sum() / mask.sum()
    opt.zero_grad()
    loss.backward()  # here
    opt.step()
print(f"rank {rank} ends with {model.module.bias.sum():.3f}")
dist.destroy_process_group()
