"""Both ranks receive before they send."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
value = torch.ones(4)
dist.recv(value, 1 - rank)  # here
dist.send(value, 1 - rank)
dist.barrier()
dist.destroy_process_group()
