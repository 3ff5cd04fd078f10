"""Rank 0 queues previews that nobody reads; at exit multiprocessing waits for ever to flush
them."""

import multiprocessing

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
previews = multiprocessing.Queue()
for _step in range(10):
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
    if dist.get_rank() == 0:
        previews.put(bytes(100_000))  # here
dist.destroy_process_group()
