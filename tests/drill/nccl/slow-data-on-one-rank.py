"""One rank is slow to fetch each batch."""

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
for _step in range(90):
    time.sleep(0.3 if rank == 1 else 0.01)
    loss = model(torch.randn(4, 8).to(device)).pow(2).mean()
    loss.backward()
    opt.step()
    loss.item()
dist.destroy_process_group()
