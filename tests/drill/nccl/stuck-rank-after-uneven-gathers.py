"""The parts of earlier coalesced calls stay in the flight recorder, and are no calls that anyone
waits in."""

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
mine = torch.ones(rank + 1).to(device)
for _ in range(20):
    dist.all_gather([torch.empty(peer + 1, device=device) for peer in range(world)], mine)
for step in range(20):
    if step == 12 and rank == 1:
        time.sleep(3600)  # here
    loss = model(torch.randn(4, 8).to(device)).pow(2).mean()
    loss.backward()
    opt.step()
    loss.item()
dist.destroy_process_group()
