"""Rank 1 sleeps for longer than the script's own time-out."""

import time
from datetime import timedelta

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
group = dist.new_group(timeout=timedelta(seconds=4))
if rank == 1:
    time.sleep(600)  # here
dist.all_reduce(torch.ones(4), group=group)
