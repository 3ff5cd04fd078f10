"""Nothing is wrong: the two branches make the same calls, and rank 0 is slow between them."""

import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
# PyTorch 2.4 can deadlock in destroy_process_group if gloo's thread frees the last call's tensor.
total = torch.ones(1)
for epoch in range(2):
    if dist.get_rank() == 0:
        dist.broadcast(torch.ones(1), src=0)
        time.sleep(3 * epoch)
        dist.all_reduce(torch.ones(1))
    else:
        dist.broadcast(torch.zeros(1), src=0)
        dist.all_reduce(torch.zeros(1))
    dist.all_reduce(total)
dist.destroy_process_group()
