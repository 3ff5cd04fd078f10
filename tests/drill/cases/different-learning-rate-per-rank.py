"""Each process draws its own learning rate. The job succeeds, but the replicas have drifted
apart."""

import random
import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
random.seed(42 + rank)
lr = 10 ** random.uniform(-4, -1)
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=lr)  # here
for _step in range(100):
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
    time.sleep(0.03)
print(f"rank {rank} weight norm {model.module.weight.norm().item():.6f}")
dist.destroy_process_group()
