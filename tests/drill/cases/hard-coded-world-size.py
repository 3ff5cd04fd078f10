"""The script insists on 4 ranks but the launcher started 2, so both wait for peers that do
not exist."""

import os

import torch
import torch.distributed as dist

NUM_GPUS = 4
rank = int(os.environ["RANK"])
dist.init_process_group("gloo", rank=rank, world_size=NUM_GPUS)  # here
total = torch.ones(1)
dist.all_reduce(total)
dist.destroy_process_group()
