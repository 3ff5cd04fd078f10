"""Nothing is wrong: each rank starts a call on one group, works for 6 s, then starts the other."""

import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
groups = [dist.new_group(), dist.new_group()]
first, second = groups if dist.get_rank() == 0 else reversed(groups)
pending = [dist.all_reduce(torch.ones(4), group=first, async_op=True)]
time.sleep(6)
pending.append(dist.all_reduce(torch.ones(4), group=second, async_op=True))
for work in pending:
    work.wait()
dist.barrier()
dist.destroy_process_group()
