"""fully_shard replaces the parameters, and the optimizer keeps the old ones: nothing is ever
updated."""

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

dist.init_process_group("gloo")
model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 2))
opt = torch.optim.AdamW(model.parameters(), lr=0.01)  # here
fully_shard(model, mesh=init_device_mesh("cpu", (dist.get_world_size(),)))
for step in range(81):
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
    if step % 80 == 0:
        print(f"rank {dist.get_rank()} holds {model[0].weight.to_local().sum():.5f}")
dist.destroy_process_group()
