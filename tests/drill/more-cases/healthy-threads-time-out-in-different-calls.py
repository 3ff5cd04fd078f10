"""An error in a thread does not end the process, though the main thread catches nothing."""

import threading
from datetime import timedelta

import torch
import torch.distributed as dist


def ask():
    dist.barrier(side) if dist.get_rank() == 0 else dist.all_reduce(torch.ones(1), group=side)


dist.init_process_group("gloo")
side = dist.new_group(timeout=timedelta(seconds=8))
dist.barrier()
helper = threading.Thread(target=ask)
helper.start()
helper.join()
dist.barrier()
