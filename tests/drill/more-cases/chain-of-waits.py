"""Rank 0 waits for rank 1, which waits for rank 2."""

import threading

import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
groups = [dist.new_group([0, 1]), dist.new_group([1, 2])]
if rank == 2:
    threading.Event().wait()  # here
dist.barrier(groups[rank])
