"""One rank waits in another group, and its peer in backward."""

import os

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl")
side = dist.new_group()
dist.all_reduce(torch.ones(1).to(device), group=side)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 2).to(device))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(20):
    loss = model(torch.ones(4, 8).to(device)).sum()
    if step == 5 and rank == 0:
        dist.all_reduce(loss.detach(), group=side)  # here
    loss.backward()
    opt.step()
    loss.item()
