"""Every rank has made the call, but one GPU never reaches it: a kernel before it does not end."""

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
    loss = model(torch.randn(4, 8).to(device)).pow(2).mean()
    if step == 5 and rank == 1:
        torch.cuda._sleep(3600 * 10**9)
    loss.backward()
    opt.step()
    loss.item()
dist.destroy_process_group()
