"""Every rank makes both groups, but rank 2 goes through them backwards."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
teams = [[0, 1], [1, 2]]
for team in reversed(teams) if rank == 2 else teams:
    group = dist.new_group(team)  # here
    if rank in team:
        dist.all_reduce(torch.ones(1), group=group)
dist.barrier()
