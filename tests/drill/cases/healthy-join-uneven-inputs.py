"""Nothing is wrong: ranks have different numbers of batches, and Join covers for the
finished ones."""

import time

import torch
import torch.distributed as dist
from torch.distributed.algorithms.join import Join
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
with Join([model]):
    for _step in range(5 + 20 * rank):
        opt.zero_grad()
        model(torch.randn(4, 8)).pow(2).mean().backward()
        opt.step()
        time.sleep(0.1)
dist.barrier()
dist.destroy_process_group()
