"""Rank 1 skips one of several scalar all_reduce, and the ranks collide only at the barrier."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
dist.barrier()
if dist.get_rank() != 1:
    dist.all_reduce(torch.ones(1))  # here
for _metric in range(10):
    dist.all_reduce(torch.ones(1))
dist.barrier()
