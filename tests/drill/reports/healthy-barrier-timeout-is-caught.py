"""Nothing is wrong: an epoch ends when one rank runs dry, which the others learn from a time-out
that they catch."""

from datetime import timedelta

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for _epoch in range(2):
    roll_call = dist.new_group(backend="gloo")
    dist.barrier()
    for batch in torch.randn(10 if rank == 1 else 14, 4, 8):
        try:
            dist.monitored_barrier(roll_call, timeout=timedelta(seconds=6))
        except RuntimeError:
            print(f"rank {rank}: a peer has run out of data")
            break
        opt.zero_grad()
        model(batch).pow(2).mean().backward()
        opt.step()
    dist.barrier()
    dist.destroy_process_group(roll_call)
dist.destroy_process_group()
