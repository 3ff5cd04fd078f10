"""One host computes after its NCCL call, and then makes the gloo call that its peer waits in."""

import hashlib
import os

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl")
on_cpu, value = dist.new_group(backend="gloo"), torch.ones(4).to(device)
dist.all_reduce(value)
if rank == 0:
    dist.all_reduce(value)
    hashlib.pbkdf2_hmac("sha256", b"a", b"b", 20_000_000)
dist.barrier(on_cpu)
if rank == 1:
    dist.all_reduce(value)
value.cpu()
dist.destroy_process_group()
