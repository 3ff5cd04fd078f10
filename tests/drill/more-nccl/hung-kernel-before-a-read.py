"""The host waits for its own kernel, and has not made the call."""

import os

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 2).to(device))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(20):
    loss = model(torch.ones(4, 8).to(device)).sum()
    torch.cuda._sleep(3600 * 10**9 if step == 5 and rank == 1 else 0)
    loss.item()  # here
    loss.backward()
    opt.step()
