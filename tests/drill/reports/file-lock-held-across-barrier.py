"""Rank 0 reaches a barrier while it holds the cache's file lock, which rank 1 needs to get
there."""

import os
import time

import torch
import torch.distributed as dist
from filelock import FileLock


def vocabulary():
    if not os.path.exists("vocab.pt"):
        torch.save(torch.arange(100), "vocab.pt")
    dist.barrier()
    return torch.load("vocab.pt")


dist.init_process_group("gloo")
dist.barrier()
time.sleep(dist.get_rank())
with FileLock("vocab.lock"):  # here
    words = vocabulary()
dist.destroy_process_group()
