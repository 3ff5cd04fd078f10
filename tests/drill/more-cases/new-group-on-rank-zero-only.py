"""Only rank 0 makes the group that it wants to use."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
if rank == 0:
    group = dist.new_group([0, 1, 2])  # here
dist.all_reduce(torch.ones(4))
dist.barrier()
dist.destroy_process_group()
