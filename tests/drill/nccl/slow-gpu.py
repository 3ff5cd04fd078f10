"""One GPU takes far longer over each step, while every host looks alike."""

import os

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 2).to(device))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for _step in range(90):
    loss = model(torch.randn(4, 8).to(device)).pow(2).mean()
    torch.cuda._sleep(3 * 10**8 if rank == 2 else 3 * 10**7)
    loss.backward()
    opt.step()
    loss.item()
dist.destroy_process_group()
