"""The backend is named nccl-lazy."""

import os

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl-lazy")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 2).to(device))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(20):
    loss = model(torch.ones(4, 8).to(device)).sum()
    loss.backward()
    opt.step()
    if step == 5 and rank == 1:
        dist.broadcast(loss.detach(), 1)  # here
    loss.item()
