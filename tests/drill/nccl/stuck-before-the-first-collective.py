"""The communicator is made inside DDP's constructor, where rank 0 waits for rank 1."""

import os
import time

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl")
if rank == 1:
    time.sleep(3600)  # here
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 2).to(device))
dist.destroy_process_group()
