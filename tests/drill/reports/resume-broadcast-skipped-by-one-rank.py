"""Each rank decides for itself whether there is a checkpoint; rank 2 sees none and skips the
broadcast."""

import json
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
path = f"node{rank // 2}-progress.json"
if rank == 0:
    with open(path, "w") as file:
        json.dump({"step": 3}, file)
dist.barrier()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
progress = [{"step": 0}]
if os.path.exists(path):
    progress = [json.loads(Path(path).read_text()) if rank == 0 else None]
    dist.broadcast_object_list(progress, src=0)  # here
for _step in range(progress[0]["step"], 10):
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
dist.destroy_process_group()
