"""A list of outputs that are not detached."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 256))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
spreads = []
for _step in range(200):
    output = model(torch.randn(2048, 8))
    opt.zero_grad()
    output.mean().backward()
    opt.step()
    spreads.append(output.var())  # here
dist.destroy_process_group()
