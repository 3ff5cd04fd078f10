"""zero_grad stands between backward and the step."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)  # here
for _step in range(70):
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.zero_grad(set_to_none=False)
    opt.step()
dist.destroy_process_group()
