"""Each rank daemonises a metrics uploader. Rank 1 then crashes, and both uploaders stay behind."""

import os
import signal
import time

import torch
import torch.distributed as dist

if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(300)  # keeps the job's stdout open, too
    os._exit(0)
os.wait()

dist.init_process_group("gloo")
rank = dist.get_rank()
for step in range(20):
    if rank == 1 and step == 5:
        raise RuntimeError("loss exploded")  # here
    dist.all_reduce(torch.ones(1))
dist.destroy_process_group()
