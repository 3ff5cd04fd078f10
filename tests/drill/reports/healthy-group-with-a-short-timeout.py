"""Nothing is wrong: an optional meeting has a group and a time-out of its own, and one rank stays
away."""

from datetime import timedelta

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
optional = dist.new_group(backend="gloo", timeout=timedelta(seconds=6))
if dist.get_rank() == 0:
    try:
        dist.barrier(optional)
    except RuntimeError:
        print("going on without the others")
total = torch.ones(1)
dist.all_reduce(total)
assert total.item() == dist.get_world_size()
dist.destroy_process_group()
