"""NCCL's watchdog aborts the process, so the handler would never run."""

import os

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl")
value = torch.ones(4).to(device)
dist.all_reduce(value)
try:
    dist.all_reduce(value[: 2 if rank == 2 else 4])  # here
    print(value.cpu())
except RuntimeError:
    pass
