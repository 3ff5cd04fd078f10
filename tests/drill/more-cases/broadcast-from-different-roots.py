"""Each rank takes itself for the source."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
dist.broadcast(torch.ones(4), src=rank)  # here
dist.barrier()
dist.destroy_process_group()
