"""Nothing is wrong: numbers start again in a second world, to which one is late."""

import os
import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
dist.all_reduce(torch.ones(4))
dist.barrier()
dist.destroy_process_group()
if rank == 1:
    time.sleep(3)
dist.init_process_group("gloo", init_method=f"file://{os.getcwd()}/store", rank=rank, world_size=2)
if rank == 0:
    time.sleep(3)
dist.broadcast(torch.ones(9), src=0)
dist.barrier()
dist.destroy_process_group()
