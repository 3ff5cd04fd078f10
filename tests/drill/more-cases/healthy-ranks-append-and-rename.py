"""One log is appended to, and each rank's own copy is renamed into place."""

import os

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
with open(os.devnull, "w") as nowhere:
    print(rank, file=nowhere)
for step in range(5):
    model(torch.randn(4, 8)).mean().backward()
    opt.step()
    with open("train.log", "a") as log:
        print(rank, step, file=log)
    torch.save(model.state_dict(), f"model.{rank}")
    os.replace(f"model.{rank}", "model.pt")
dist.destroy_process_group()
