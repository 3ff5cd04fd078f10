"""Rank 0 has one batch more than the others and waits in backward while they wait at the
barrier."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
batches = list(torch.randn(31, 4, 8))[rank :: dist.get_world_size()]
for batch in batches:
    opt.zero_grad()
    model(batch).pow(2).mean().backward()  # here
    opt.step()
dist.barrier()
dist.destroy_process_group()
