"""Nothing is wrong: after a warm-up, gradients stay local on purpose and the weights are averaged
every 10 steps."""

import torch
import torch.distributed as dist
from torch.distributed.algorithms.model_averaging.averagers import PeriodicModelAverager
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.02)
averager = PeriodicModelAverager(period=10, warmup_steps=10)
for step in range(141):
    model.require_backward_grad_sync = step < 10
    x = torch.randn(4, 8)
    opt.zero_grad()
    (model(x) - x[:, :1] - torch.randn(4, 1)).pow(2).mean().backward()
    opt.step()
    averager.average_parameters(model.parameters())
print(f"rank {dist.get_rank()} ends with {model.module.weight.sum():.5f}")
dist.destroy_process_group()
