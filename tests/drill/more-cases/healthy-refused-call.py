"""PyTorch refuses a call on one rank, so that call has no number."""

import contextlib
import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
if dist.get_rank() == 0:
    with contextlib.suppress(RuntimeError, ValueError):
        dist.broadcast(torch.ones(1), group_src=7)
    with contextlib.suppress(RuntimeError, ValueError):
        dist.all_gather([torch.ones(1)], torch.ones(1))
    time.sleep(4)
dist.all_reduce(torch.ones(1))
time.sleep(4 * dist.get_rank())
dist.barrier()
