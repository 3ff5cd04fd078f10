"""DDP's forward broadcasts buffers, and only rank 0 calls it."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.BatchNorm1d(8))
if rank == 0:
    model(torch.randn(4, 8))  # here
dist.barrier()
dist.destroy_process_group()
