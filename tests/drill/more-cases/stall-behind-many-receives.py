"""Rank 0 waits for the first of many messages, and rank 1 for any."""

import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
if rank == 2:
    time.sleep(600)  # here
if rank == 1:
    dist.recv(torch.ones(1))
for work in [dist.irecv(torch.ones(1), 1) for _ in range(12)]:
    work.wait()
