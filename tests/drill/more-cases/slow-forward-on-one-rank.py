"""Rank 0's model takes far longer than rank 1's."""

import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP


class Net(torch.nn.Linear):
    def forward(self, batch):
        time.sleep(0.25 if rank == 0 else 0)  # here
        return super().forward(batch)


dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(Net(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(50):
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
dist.barrier()
dist.destroy_process_group()
