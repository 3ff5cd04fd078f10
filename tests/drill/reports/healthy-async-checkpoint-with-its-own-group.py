"""Nothing is wrong: a checkpoint thread uses its own group, and rank 0's is slow while training
goes on."""

import time

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.nn.parallel import DistributedDataParallel as DDP


class Writer(dcp.FileSystemWriter):
    def prepare_local_plan(self, plan):
        time.sleep(5 if dist.get_rank() == 0 else 0)
        return super().prepare_local_plan(plan)


dist.init_process_group("gloo")
background = dist.new_group(backend="gloo")
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
saving = None
for epoch in range(2):
    for batch in torch.randn(20, 4, 8):
        opt.zero_grad()
        model(batch).pow(2).mean().backward()
        opt.step()
    if saving and dist.get_rank() == 1:
        saving.result()
    dist.barrier()
    if saving:
        saving.result()
    saving = dcp.async_save(
        model.state_dict(), storage_writer=Writer(f"epoch{epoch}"), process_group=background
    )
saving.result()
dist.destroy_process_group()
