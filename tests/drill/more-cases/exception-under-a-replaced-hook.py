"""The excepthook prints nothing that looks like a traceback."""

import sys

import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
sys.excepthook = lambda *_: print("something went wrong")
if rank == 1:
    raise KeyError("labels")  # here
dist.barrier()
dist.destroy_process_group()
