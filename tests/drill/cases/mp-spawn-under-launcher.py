"""The script starts its own ranks on its own port, so under a launcher every rank starts another
full set and the sets fight over that port."""

import time

import torch
import torch.distributed as dist
import torch.multiprocessing as mp


def worker(rank, world):
    dist.init_process_group(
        "gloo", init_method="tcp://127.0.0.1:23872", rank=rank, world_size=world
    )
    for _step in range(150):
        dist.all_reduce(torch.ones(1))
        time.sleep(0.1)
    dist.destroy_process_group()


if __name__ == "__main__":
    mp.spawn(worker, args=(2,), nprocs=2)  # here
