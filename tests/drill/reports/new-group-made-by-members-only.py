"""Only its members create the first group, so rank 2 counts groups differently and the next one
never forms."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
if rank < 2:
    pair = dist.new_group([0, 1])  # here
    dist.all_reduce(torch.ones(1), group=pair)
    dist.barrier()
else:
    dist.barrier()
everyone = dist.new_group(backend="gloo")
dist.all_reduce(torch.ones(1), group=everyone)
dist.destroy_process_group()
