"""Nothing is wrong: each of these makes ranks differ for a while."""

import contextlib
import time

import torch
import torch.distributed as dist
from torch.distributed.algorithms.join import Join
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
torch.manual_seed(rank)
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(24):
    with contextlib.nullcontext() if step % 3 == 2 else model.no_sync():
        model(torch.randn(4, 8)).pow(2).mean().backward()
    if step % 3 == 2:
        opt.step()
        opt.zero_grad()
time.sleep(1.5)

model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(3):
    with Join([model]):
        for _ in range(3 + 4 * rank):
            opt.zero_grad()
            model(torch.randn(4, 8)).pow(2).mean().backward()
            opt.step()
time.sleep(1.5)

model = DDP(torch.nn.Linear(8, 1))
opt = ZeroRedundancyOptimizer(model.parameters(), torch.optim.Adam, lr=0.01)
for _ in range(10):
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
time.sleep(1.5)

model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(20):
    opt.zero_grad()
    with contextlib.nullcontext() if step % 4 == 3 else model.no_sync():
        model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
dist.barrier()
dist.destroy_process_group()
