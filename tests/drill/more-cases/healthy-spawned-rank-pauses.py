"""Nothing is wrong: the script starts its own ranks, and one is slow once."""

import time

import torch
import torch.distributed as dist
import torch.multiprocessing as mp


def work(rank):
    dist.init_process_group("gloo", rank=rank, world_size=3)
    for step in range(10):
        if (rank, step) == (2, 5):
            time.sleep(3)
        total = torch.ones(4)
        dist.all_reduce(total)
    dist.destroy_process_group()


if __name__ == "__main__":
    mp.spawn(work, nprocs=3)
