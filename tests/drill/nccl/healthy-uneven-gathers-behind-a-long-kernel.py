"""Sizes may differ in these calls, which stay outstanding while the GPU computes."""

import os

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl")
mine = torch.ones(rank + 1).to(device)
for _step in range(3):
    torch.cuda._sleep(4 * 10**9)
    dist.all_gather([torch.empty(peer + 1, device=device) for peer in range(world)], mine)
    received = torch.empty(sum(range(1, world + 1)), device=device)
    dist.all_to_all_single(
        received,
        torch.ones(world * (rank + 1)).to(device),
        list(range(1, world + 1)),
        [rank + 1] * world,
    )
    dist.gather(
        mine[:1], [torch.empty(1, device=device) for _ in range(world)] if rank == 0 else None
    )
    dist.scatter(mine[:1], [torch.ones(1).to(device) for _ in range(world)] if rank == 0 else None)
    received.cpu()
dist.destroy_process_group()
