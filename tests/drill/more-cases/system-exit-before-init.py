"""Rank 1 has nothing to do, and raises SystemExit."""

import os

import torch.distributed as dist

if os.environ["RANK"] == "1":
    raise SystemExit  # here
dist.init_process_group("gloo")
rank = dist.get_rank()
dist.barrier()
dist.destroy_process_group()
