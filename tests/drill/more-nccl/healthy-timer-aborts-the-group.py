"""A thread gives up on a call that the peer never makes."""

import os
import threading

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl")
side, value = dist.new_group(), torch.ones(4).to(device)
dist.all_reduce(value, group=side)
value.cpu()
if rank == 0:
    threading.Timer(6, side.abort).start()
    dist.all_reduce(value, group=side)
    torch.cuda.synchronize()
