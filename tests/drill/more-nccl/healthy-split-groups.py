"""Each half has a group of its own, and one half is slow."""

import os
from datetime import timedelta

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
half = dist.split_group(split_ranks=[[0, 1], [2, 3]], timeout=timedelta(hours=2))
value = torch.ones(4).to(device)
torch.cuda._sleep(4 * 10**9 if rank == 3 else 0)
for _ in range(1 + rank // 2):
    dist.all_reduce(value, group=half)
dist.broadcast(value, 0)
value.cpu()
dist.destroy_process_group()
