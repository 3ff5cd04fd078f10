"""Nothing is wrong: rank 1 exits with status 0 and rank 0 spends 10 s more exporting the model."""

import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for _step in range(20):
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
dist.barrier()
dist.destroy_process_group()
if rank == 0:
    time.sleep(10)  # uploading the final model
    print("exported")
