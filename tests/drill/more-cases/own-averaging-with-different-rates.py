"""The script averages gradients itself, and its rates differ."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
model = torch.nn.Linear(8, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.1 if rank == 2 else 0.01)
for _ in range(10):
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    for parameter in model.parameters():
        dist.all_reduce(parameter.grad)
    opt.step()
dist.barrier()
dist.destroy_process_group()
