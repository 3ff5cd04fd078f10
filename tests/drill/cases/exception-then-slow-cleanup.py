"""Rank 2 raises, closes the group and spends a while flushing logs. Its peers exit first with a
lost connection, so the victims look like the cause."""

import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
try:
    for step in range(20):
        if rank == 2 and step == 5:
            raise ValueError("corrupt sample in shard 2")  # here
        dist.all_reduce(torch.randn(8))
finally:
    dist.destroy_process_group()
    if rank == 2:
        time.sleep(8)  # uploading the crash logs
