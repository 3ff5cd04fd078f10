"""Each rank blocks on another group first."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
groups = [dist.new_group(), dist.new_group()]
for group in groups if rank == 0 else reversed(groups):
    dist.all_reduce(torch.ones(4), group=group)  # here
dist.barrier()
dist.destroy_process_group()
