"""torchrun starts the ranks, and rank 1 has a barrier too many."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
if rank == 1:
    dist.barrier()  # here
dist.all_reduce(torch.ones(4))
