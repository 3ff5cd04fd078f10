"""compute() gathers the metric's state from every rank, but only rank 0 evaluates."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP
from torchmetrics.classification import MulticlassAccuracy

dist.init_process_group("gloo")
model = DDP(torch.nn.Linear(8, 3))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
accuracy = MulticlassAccuracy(3)
for _epoch in range(3):
    for batch in torch.randn(5, 4, 8):
        opt.zero_grad()
        model(batch).pow(2).mean().backward()
        opt.step()
    if dist.get_rank() == 0:
        accuracy.update(model.module(torch.randn(16, 8)), torch.randint(3, (16,)))
        print("accuracy", accuracy.compute())  # here
    dist.barrier()
dist.destroy_process_group()
