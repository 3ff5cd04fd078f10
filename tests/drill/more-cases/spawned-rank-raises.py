"""The script starts its own ranks, and one of them raises."""

import torch
import torch.distributed as dist
import torch.multiprocessing as mp


def work(rank):
    dist.init_process_group("gloo", rank=rank, world_size=3)
    for step in range(10):
        if (rank, step) == (2, 5):
            raise ValueError("bad shard")  # here
        dist.all_reduce(torch.ones(4))
    dist.destroy_process_group()


if __name__ == "__main__":
    mp.spawn(work, nprocs=3)
