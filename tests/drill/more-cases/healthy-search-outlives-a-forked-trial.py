"""The first trial has a mismatch and times out. The search goes on."""

import multiprocessing
import os
from datetime import timedelta

import torch
import torch.distributed as dist


def trial(rank, number):
    store, timeout = f"file://{os.path.abspath(str(number))}", timedelta(seconds=8)
    dist.init_process_group("gloo", store, timeout, world_size=2, rank=rank)
    if number == 0 and rank == 0:
        dist.barrier()
    dist.all_reduce(torch.ones(4))
    dist.destroy_process_group()


for number in range(2):
    child = multiprocessing.Process(target=trial, args=(int(os.environ["RANK"]), number))
    child.start()
    child.join()
