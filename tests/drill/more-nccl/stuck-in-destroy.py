"""A call that only one rank made keeps its destroy_process_group from returning."""

import os
import time

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl")
value = torch.ones(4).to(device)
dist.all_reduce(value)
if rank == 1:
    time.sleep(3600)  # here
work = dist.all_reduce(value, async_op=True)
dist.destroy_process_group()
