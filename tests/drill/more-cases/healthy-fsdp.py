"""Nothing is wrong: each rank holds another shard of the weights."""

import torch
import torch.distributed as dist
from torch.distributed.fsdp import fully_shard

dist.init_process_group("gloo")
rank = dist.get_rank()
model = fully_shard(torch.nn.Linear(8, 4))
opt = torch.optim.AdamW(model.parameters(), lr=0.01)
for _ in range(120):
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
dist.barrier()
dist.destroy_process_group()
