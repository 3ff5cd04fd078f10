"""Native code says why it gives up."""

import ctypes

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
if dist.get_rank() == 1:
    ctypes.CDLL(None).__assert_fail(b"width > 0", b"decode.c", 7, b"decode")  # here
dist.all_reduce(torch.ones(1))
