"""Rank 0 broadcasts the stop flag before averaging the metric; the others do it the other
way round."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
metric, stop = torch.ones(1), torch.zeros(1)
if rank == 0:
    dist.broadcast(stop, src=0)  # here
    dist.all_reduce(metric)
else:
    dist.all_reduce(metric)
    dist.broadcast(stop, src=0)
dist.destroy_process_group()
