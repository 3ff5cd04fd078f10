"""A logged term is summed without detach, so each step's activations stay: 2 MiB a step, about
500 MiB in all."""

import resource
import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
model = DDP(torch.nn.Linear(8, 256))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
spread = 0
for step in range(251):
    output = model(torch.randn(2048, 8))
    opt.zero_grad()
    output.mean().backward()
    opt.step()
    spread = spread + output.var()  # here
    time.sleep(0.06)
    if step % 125 == 0:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"rank {dist.get_rank()} peak {peak} MiB")
dist.destroy_process_group()
