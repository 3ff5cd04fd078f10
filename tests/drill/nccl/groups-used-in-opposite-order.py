"""Each rank's stream waits in one group for a call that the other has queued behind its own
wait."""

import os

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl")
first, second = dist.new_group([0, 1]), dist.new_group([0, 1])
value = torch.ones(4).to(device)
for group in (first, second):
    dist.all_reduce(value, group=group)
for group in (first, second) if rank == 0 else (second, first):
    dist.all_reduce(value, group=group)  # here
print(value.cpu())
dist.destroy_process_group()
