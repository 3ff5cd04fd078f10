"""Rank 1 sleeps in C with the GIL held, where no signal is safe."""

import ctypes

import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
if rank == 1:
    ctypes.PyDLL(None).sleep(600)  # here
dist.barrier()
dist.destroy_process_group()
