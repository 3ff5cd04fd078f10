"""No proof, since the script might go on. The stall's time-out gives the cause."""

import traceback

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
try:
    if dist.get_rank() == 0:
        dist.barrier()  # here
    dist.all_reduce(torch.ones(1))
except Exception:
    traceback.print_exc()
