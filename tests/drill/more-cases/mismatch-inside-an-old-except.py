"""The exception that rank 0 handles is long past, and innocent."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP


def train():
    for step in range(20):
        opt.zero_grad()
        model(torch.randn(4, 8)).pow(2).mean().backward()
        opt.step()
        dist.all_reduce(torch.ones(1))
        if rank == 0 and step == 5:
            dist.barrier()  # here


dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
try:
    resume = {1: "last.pt"}[rank]
except KeyError:
    train()
else:
    train()
