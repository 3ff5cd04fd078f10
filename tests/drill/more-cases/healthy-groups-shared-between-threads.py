"""Nothing is wrong: a second thread makes the call that a peer waits for."""

import threading

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
first, second = dist.new_group(), dist.new_group()
if rank == 0:
    dist.all_reduce(torch.ones(4), group=first)
    dist.all_reduce(torch.ones(4), group=second)
else:
    saver = threading.Timer(4, dist.all_reduce, [torch.ones(4)], {"group": first})
    saver.start()
    dist.all_reduce(torch.ones(4), group=second)
    saver.join()
dist.barrier()
dist.destroy_process_group()
