"""Rank 0 makes one more scalar all_reduce; it pairs with the others' next one, and the ranks
only collide a call later."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(10):
    opt.zero_grad()
    loss = model(torch.randn(4, 8)).pow(2).mean()
    loss.backward()
    opt.step()
    if step == 5 and dist.get_rank() == 0:
        mask_loss = torch.rand(())
        dist.all_reduce(mask_loss)  # here
    mean_loss = loss.detach().clone()
    dist.all_reduce(mean_loss)
dist.destroy_process_group()
