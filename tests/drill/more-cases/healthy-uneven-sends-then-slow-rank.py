"""Nothing is wrong: sends leave the counters uneven, and then one rank is late."""

import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
value = torch.ones(4)
for _ in range(2):
    if rank < 2:
        (dist.send if rank == 0 else dist.recv)(value, 1 - rank)
dist.monitored_barrier()
dist.all_reduce(value)
dist.broadcast(value, src=0)
if rank == 1:
    time.sleep(4)
dist.barrier()
dist.destroy_process_group()
