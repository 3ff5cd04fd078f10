"""Rank 1 is stuck with the lock, and rank 0 only waits for that."""

import fcntl
import threading

import torch.distributed as dist

dist.init_process_group("gloo")
with open("cache.lock", "w") as file:
    if dist.get_rank() == 1:
        fcntl.lockf(file, fcntl.LOCK_EX)
    dist.barrier()
    if dist.get_rank() == 1:
        threading.Event().wait()  # here
    fcntl.lockf(file, fcntl.LOCK_EX)
    dist.barrier()
