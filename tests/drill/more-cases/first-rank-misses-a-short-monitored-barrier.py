"""The time-out is too short for a stall to be seen, and rank 0 is not there to name anyone."""

import threading
from datetime import timedelta

import torch.distributed as dist

dist.init_process_group("gloo")
dist.barrier()
if dist.get_rank() == 0:
    threading.Event().wait()  # here
dist.monitored_barrier(timeout=timedelta(seconds=0.2))
