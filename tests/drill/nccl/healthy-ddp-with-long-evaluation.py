"""Rank 0 evaluates alone while the others wait at a barrier."""

import os
import time

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 2).to(device))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for _epoch in range(2):
    for _step in range(150):
        loss = model(torch.randn(4, 8).to(device)).pow(2).mean()
        loss.backward()
        opt.step()
    if rank == 0:
        time.sleep(6)
    dist.barrier()
dist.destroy_process_group()
