"""Each rank has a child, which has joined another world as that rank."""

import os
import time

import torch
import torch.distributed as dist
import torch.multiprocessing as mp


def help_out(rank):
    dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=2)
    joined.set()
    time.sleep(600)


fork = mp.get_context("fork")
joined = fork.Event()
fork.Process(target=help_out, args=(int(os.environ["RANK"]),), daemon=True).start()
joined.wait()
dist.init_process_group("gloo")
rank = dist.get_rank()
if rank == 0:
    dist.barrier()  # here
dist.all_reduce(torch.ones(4))
