"""Each rank overwrites the others' predictions."""

import json

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for _step in range(5):
    model(torch.randn(4, 8)).mean().backward()
    opt.step()
with open("predictions.json", "w") as file:  # here
    json.dump(model(torch.randn(4, 8)).tolist(), file)
dist.destroy_process_group()
