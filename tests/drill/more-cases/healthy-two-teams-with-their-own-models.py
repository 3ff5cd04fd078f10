"""Nothing is wrong: two subgroups train other models at other rates."""

import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
team = rank // 2
groups = [dist.new_group([0, 1]), dist.new_group([2, 3])]
model = DDP(torch.nn.Linear(8, 1 + team), process_group=groups[team])
opt = torch.optim.SGD(model.parameters(), lr=0.01 * (1 + team))
for _ in range(40 if team else 10):
    time.sleep(0.02 if team else 0.3)
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
dist.barrier()
dist.destroy_process_group()
