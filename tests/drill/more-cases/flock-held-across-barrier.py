"""Rank 0 comes to a barrier with the lock that rank 1 needs to get there."""

import fcntl

import torch.distributed as dist

dist.init_process_group("gloo")
with open("cache.lock", "w") as file:
    if dist.get_rank() == 0:
        fcntl.flock(file, fcntl.LOCK_EX)
    dist.barrier()
    fcntl.flock(file, fcntl.LOCK_EX)  # here
    dist.barrier()
