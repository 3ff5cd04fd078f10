"""One rank makes four calls, and waits for each."""

import torch
import torch.distributed as dist

dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
total = torch.tensor([1]).cuda()
for call in range(1, 5):
    dist.all_reduce(total)
    total.item()
    print(f"call {call} ended", flush=True)
dist.destroy_process_group()
