"""Rank 0 has one batch more, and the others are already at the barrier."""

import os

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 2).to(device))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for _step in range(6 if rank == 0 else 5):
    loss = model(torch.randn(4, 8).to(device)).pow(2).mean()
    loss.backward()  # here
    opt.step()
    loss.item()
dist.barrier()
dist.destroy_process_group()
