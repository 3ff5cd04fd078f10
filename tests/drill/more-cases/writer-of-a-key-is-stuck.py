"""Rank 1 waits for a key until its store times out. Rank 0, which is to set it, is the cause."""

import queue
from datetime import timedelta

import torch.distributed as dist

dist.init_process_group("gloo")
store = dist.PrefixStore("plan", dist.distributed_c10d._get_default_store())
dist.barrier()
if dist.get_rank() == 0:
    store.set("shards", queue.Queue().get())  # here
store.wait(["shards"], timedelta(seconds=6))
