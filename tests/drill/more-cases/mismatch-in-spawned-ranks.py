"""Nothing catches the failure of mp.spawn's children."""

import torch
import torch.distributed as dist


def train(rank):
    dist.init_process_group("gloo", rank=rank, world_size=3)
    if rank == 1:
        dist.barrier()  # here
    dist.all_reduce(torch.ones(4))


torch.multiprocessing.start_processes(train, nprocs=3, start_method="fork")
