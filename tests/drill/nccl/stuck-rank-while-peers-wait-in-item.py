"""One rank blocks on a read; its peers have queued their all-reduce, and wait in .item()."""

import os

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 2).to(device))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(20):
    if step == 5 and rank == 1:
        os.read(os.pipe()[0], 1)  # here
    loss = model(torch.randn(4, 8).to(device)).pow(2).mean()
    loss.backward()
    opt.step()
    loss.item()
dist.destroy_process_group()
