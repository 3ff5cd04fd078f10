"""Ranks 1-3 form a group, in which rank 3 has gone astray."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
group = dist.new_group([1, 2, 3])
if rank == 3:
    dist.barrier(group)  # here
elif rank > 0:
    dist.all_reduce(torch.ones(4), group=group)
dist.barrier()
dist.destroy_process_group()
