"""Every rank makes a blocking send to its neighbour before it receives."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()
keys, incoming = torch.randn(64, 64), torch.empty(64, 64)
for _hop in range(size - 1):
    dist.send(keys, (rank + 1) % size)  # here
    dist.recv(incoming, (rank - 1) % size)
    keys = incoming.clone()
dist.destroy_process_group()
