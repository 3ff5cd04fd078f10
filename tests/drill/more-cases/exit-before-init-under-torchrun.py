"""torchrun starts the ranks, and takes an early exit for success."""

import os
import sys

import torch.distributed as dist

if os.environ["RANK"] == "1":
    sys.exit()  # here
dist.init_process_group("gloo")
rank = dist.get_rank()
