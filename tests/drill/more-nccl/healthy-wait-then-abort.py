"""A rank gives up on a call after its own deadline, and aborts that group."""

import contextlib
import os
from datetime import timedelta

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
os.environ["TORCH_NCCL_ASYNC_ERROR_HANDLING"] = "0"
dist.init_process_group("nccl")
side, value = dist.new_group(), torch.ones(4).to(device)
for group in (side, None):
    dist.all_reduce(value, group=group)
if rank == 0:
    with contextlib.suppress(RuntimeError):
        dist.all_reduce(value, group=side, async_op=True).wait(timedelta(seconds=5))
    dist.distributed_c10d._abort_process_group(side)
dist.all_reduce(value)
value.cpu()
os._exit(0)
