"""The command is its only rank, and exits from C."""

import ctypes

import torch.distributed as dist

dist.init_process_group("gloo", rank=0)
ctypes.CDLL(None)._exit(3)
