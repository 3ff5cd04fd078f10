"""Both ranks are on the first GPU until they pick their own, seconds after joining."""

import os
import time

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
dist.init_process_group("nccl")
torch.cuda.init()
time.sleep(5)
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
model = torch.nn.parallel.DistributedDataParallel(
    torch.nn.Linear(8, 2).to(device), device_ids=[device]
)
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for _step in range(30):
    model(torch.randn(4, 8).to(device)).pow(2).mean().backward()
    opt.step()
    time.sleep(0.2)
dist.destroy_process_group()
