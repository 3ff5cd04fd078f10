"""The time-out is too short for a stall to be seen before it."""

import threading
from datetime import timedelta

import torch.distributed as dist

dist.init_process_group("gloo")
dist.barrier()
if dist.get_rank() == 2:
    threading.Event().wait()  # here
dist.monitored_barrier(timeout=timedelta(seconds=0.2))
