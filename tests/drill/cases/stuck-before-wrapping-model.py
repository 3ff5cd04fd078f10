"""Two ranks share one device under a lock. Rank 0 takes it and waits inside the DDP constructor
for rank 1, which waits for the lock."""

import fcntl
import os
import tempfile

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
path = os.path.join(tempfile.gettempdir(), f"device-{os.environ['MASTER_PORT']}.lock")
device_lock = os.open(path, os.O_CREAT | os.O_WRONLY)
if rank == 0:
    fcntl.flock(device_lock, fcntl.LOCK_EX)
dist.barrier()
if rank == 1:
    fcntl.flock(device_lock, fcntl.LOCK_EX)  # here
model = DDP(torch.nn.Linear(8, 1))
model(torch.randn(4, 8)).sum().backward()
dist.destroy_process_group()
