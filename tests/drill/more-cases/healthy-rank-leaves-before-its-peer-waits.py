"""Nothing is wrong: rank 0 has gone when rank 1 waits on their broadcast."""

import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
work = dist.broadcast(torch.ones(4), src=0, async_op=True)
if rank == 1:
    time.sleep(5)
work.wait()
dist.destroy_process_group()
