"""Rank 1 raises, but its cleanup waits at a barrier while rank 0 waits in backward, so the
traceback is never printed."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
try:
    for step in range(20):
        if rank == 1 and step == 5:
            raise ValueError("empty batch")  # here
        opt.zero_grad()
        model(torch.randn(4, 8)).pow(2).mean().backward()
        opt.step()
finally:
    dist.barrier()
    dist.destroy_process_group()
