"""A NaN loss now and then, whose gradients the script zeroes."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(80):
    opt.zero_grad()
    (model(torch.randn(4, 8)).mean() * (float("nan") if step % 10 < 3 else 1)).backward()
    for parameter in model.parameters():
        parameter.grad.nan_to_num_(0)
    opt.step()
dist.destroy_process_group()
