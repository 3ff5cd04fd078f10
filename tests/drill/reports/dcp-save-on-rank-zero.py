"""torch.save under "if rank == 0" was swapped for a distributed checkpoint, which every rank
must call."""

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for epoch in range(3):
    for batch in torch.randn(5, 4, 8):
        opt.zero_grad()
        model(batch).pow(2).mean().backward()
        opt.step()
    if dist.get_rank() == 0:
        dcp.save({"model": model.module.state_dict()}, checkpoint_id=f"epoch{epoch}")  # here
dist.destroy_process_group()
