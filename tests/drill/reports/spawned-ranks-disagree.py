"""A script that starts its own two ranks with mp.spawn, run as one process; their object lists
differ in length."""

import os

import torch.distributed as dist
import torch.multiprocessing as mp


def work(rank, meeting):
    dist.init_process_group("gloo", init_method=f"file://{meeting}", rank=rank, world_size=2)
    settings = ["run-7", 0.01] if rank == 0 else [None]
    dist.broadcast_object_list(settings, src=0)  # here
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    mp.spawn(work, args=(os.path.abspath("meeting"),), nprocs=2)
