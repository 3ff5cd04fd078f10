"""The last all-reduce is still on the GPU when the group is destroyed; rank 0 then works on
alone."""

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
for _step in range(10):
    torch.cuda._sleep(2 * 10**8)
    model(torch.ones(4, 8, device=device)).pow(2).mean().backward()
    opt.step()
dist.destroy_process_group()
if rank == 0:
    for _part in range(220):
        time.sleep(0.1)
