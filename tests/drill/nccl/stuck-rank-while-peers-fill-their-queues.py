"""Nothing reads a result, so the peer runs ahead until its launch queue is full."""

import os
import threading

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 2).to(device))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
batch = torch.randn(4, 8).to(device)
for step in range(5000):
    if step == 5 and rank == 0:
        threading.Event().wait()  # here
    model(batch).pow(2).mean().backward()
    opt.step()
torch.cuda.synchronize()
dist.destroy_process_group()
