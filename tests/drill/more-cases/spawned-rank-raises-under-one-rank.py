"""The job has one rank, and the script starts three of its own."""

import torch.distributed as dist
import torch.multiprocessing as mp


def work(rank):
    dist.init_process_group("gloo", rank=rank, world_size=3)
    if rank == 2:
        raise ValueError("bad shard")  # here
    dist.barrier()


mp.start_processes(work, nprocs=3, start_method="fork")
