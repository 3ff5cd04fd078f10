"""Rank 1's dataset raises in a worker process."""

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader


class Samples(list):
    def __getitem__(self, index):
        if rank == 1 and index == 9:
            raise OSError("truncated image")  # here
        return torch.randn(8)


dist.init_process_group("gloo")
rank = dist.get_rank()
for batch in DataLoader(Samples(range(64)), 4, num_workers=1, multiprocessing_context="fork"):
    dist.all_reduce(batch)
dist.barrier()
dist.destroy_process_group()
