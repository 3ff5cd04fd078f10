"""The calls in the two branches are right, and the barrier after them is not."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
for _step in range(3):
    if dist.get_rank() == 0:
        dist.all_reduce(torch.ones(1))
    else:
        dist.all_reduce(torch.zeros(1))
    dist.all_reduce(torch.ones(1))
if dist.get_rank() == 0:
    dist.barrier()  # here
dist.all_reduce(torch.ones(1))
