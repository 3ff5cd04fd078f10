"""Hangs on purpose: rank 0 has one batch more than the others. Run it on 3 ranks."""

import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("gloo")
model = nn.parallel.DistributedDataParallel(nn.Linear(8, 1))
batches = torch.randn(11 if dist.get_rank() == 0 else 10, 32, 8)
for batch in batches:
    model(batch).pow(2).mean().backward()
dist.barrier()
