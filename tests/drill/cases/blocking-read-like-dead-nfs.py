"""Rank 1 opens a shard that never answers (a FIFO standing in for a dead network mount)."""

import os
import tempfile

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(20):
    if rank == 1 and step == 5:
        with tempfile.TemporaryDirectory() as mount:
            shard = os.path.join(mount, "shard.bin")
            os.mkfifo(shard)
            with open(shard, "rb") as file:  # here
                data = file.read()
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
dist.destroy_process_group()
