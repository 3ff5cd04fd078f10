"""Of the script's own ranks, one never comes to init_process_group."""

import threading

import torch.distributed as dist
import torch.multiprocessing as mp


def work(rank):
    if rank == 1:
        threading.Event().wait()  # here
    dist.init_process_group("gloo", rank=rank, world_size=2)


mp.start_processes(work, nprocs=2, start_method="fork")
