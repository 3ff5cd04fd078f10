"""The script overwrites the launcher's port, so every rank dials a port where nothing listens."""

import os

import torch
import torch.distributed as dist

os.environ["MASTER_ADDR"] = "127.0.0.1"
os.environ["MASTER_PORT"] = "23871"
dist.init_process_group("gloo")  # here
total = torch.ones(1)
dist.all_reduce(total)
print(total.item())
dist.destroy_process_group()
