"""Rank 1 has no shard and exits with status 0, so rank 0 waits for a peer that is gone."""

import os
import sys

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
shards = ["part0"][rank::world]
if not shards:
    sys.exit(0)  # here
dist.init_process_group("gloo")
dist.all_reduce(torch.ones(1))
dist.destroy_process_group()
