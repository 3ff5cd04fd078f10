"""Rank 1 crashes. Rank 0 is in a long evaluation and its SIGTERM handler only sets a flag,
so it stays."""

import signal
import time

import torch.distributed as dist

stop_requested = []
signal.signal(signal.SIGTERM, lambda *_: stop_requested.append(True))
dist.init_process_group("gloo")
rank = dist.get_rank()
dist.barrier()
if rank == 1:
    raise RuntimeError("disk quota exceeded")  # here
for _batch in range(300):
    time.sleep(1)
dist.barrier()
dist.destroy_process_group()
