"""Nothing is wrong: each rank tries its own rate, and they compare losses."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
model = torch.nn.Linear(8, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.01 * (rank + 1))
for _ in range(120):
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
    dist.all_reduce(torch.ones(1))
dist.barrier()
dist.destroy_process_group()
