"""Nothing is wrong: ranks exchange different amounts, and reduce a scalar against a vector
of one."""

import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank, world = dist.get_rank(), dist.get_world_size()
for _step in range(30):
    sent = torch.ones(world * (rank + 1))
    counts = [peer + 1 for peer in range(world)]
    dist.all_to_all_single(torch.empty(sum(counts)), sent, counts, [rank + 1] * world)
    dist.gather(torch.ones(2), [torch.empty(2) for _ in range(world)] if rank == 0 else None)
    dist.all_reduce(torch.tensor(1.0) if rank == 0 else torch.ones(1))
    time.sleep(0.1)
dist.destroy_process_group()
