"""The parent would read the results after the ranks have ended, and rank 1's are too large."""

import torch.distributed as dist
import torch.multiprocessing as mp


def work(rank, results):
    dist.init_process_group("gloo", rank=rank, world_size=2)
    if rank == 1:
        results.put(bytes(1_000_000))  # here
    dist.destroy_process_group()


mp.start_processes(work, (mp.get_context("fork").Queue(),), 2, start_method="fork")
