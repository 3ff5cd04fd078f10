"""The checkpoint thread and the main thread both use the default group, and rank 0 gets to them
in the other order."""

import time

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.nn.parallel import DistributedDataParallel as DDP


class Writer(dcp.FileSystemWriter):
    def prepare_local_plan(self, plan):
        time.sleep(2 if dist.get_rank() == 0 else 0)  # a slow mkdir
        return super().prepare_local_plan(plan)


dist.init_process_group("gloo")
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for epoch in range(2):
    for batch in torch.randn(5, 4, 8):
        opt.zero_grad()
        model(batch).pow(2).mean().backward()
        opt.step()
    saving = dcp.async_save(model.state_dict(), storage_writer=Writer(f"epoch{epoch}"))
    time.sleep(1)  # logging
    dist.barrier()  # here
    saving.result()
dist.destroy_process_group()
