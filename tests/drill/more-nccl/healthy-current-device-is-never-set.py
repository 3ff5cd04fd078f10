"""The script's current device stays the first, whatever the probe asks of CUDA."""

import os

import torch
import torch.distributed as dist

device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
before = torch.cuda.current_device()
dist.all_reduce(torch.ones(4).to(device))
dist.destroy_process_group()
assert torch.cuda.current_device() == before
