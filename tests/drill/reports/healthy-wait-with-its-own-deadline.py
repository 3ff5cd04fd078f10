"""Nothing is wrong: the first rank asks whether anyone else wants to stop, and gives up after a
while."""

from datetime import timedelta

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
side = dist.new_group(backend="gloo", timeout=timedelta(seconds=8))
if dist.get_rank() == 0:
    work = dist.all_reduce(torch.ones(1), group=side, async_op=True)
    try:
        work.wait(timedelta(seconds=6))
    except RuntimeError:
        print("nobody answered")
dist.barrier()
total = torch.ones(1)
dist.all_reduce(total)
assert total.item() == dist.get_world_size()
