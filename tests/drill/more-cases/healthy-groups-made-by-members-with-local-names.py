"""Nothing is wrong: each pair makes only its own group, as PyTorch allows, and one rank is late."""

import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
time.sleep(4 if rank == 3 else 0)
pair = dist.new_group([0, 1] if rank < 2 else [2, 3], use_local_synchronization=True)
dist.all_reduce(torch.ones(1), group=pair)
everyone = dist.new_group(iter(range(4)))
dist.barrier(everyone)
dist.destroy_process_group()
