"""Each expert is its own FSDP unit; rank 2 routes no token to one of them and skips its all-
gather."""

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard


class Mixture(nn.Module):
    def __init__(self):
        super().__init__()
        self.experts = nn.ModuleList(nn.Linear(12, 12) for _ in range(3))
        self.head = nn.Linear(12, 3)

    def forward(self, tokens, routes):
        mixed = torch.zeros_like(tokens)
        for index in routes.unique().tolist():
            mixed[routes == index] = self.experts[index](tokens[routes == index])  # here
        return self.head(mixed)


dist.init_process_group("gloo")
mesh = init_device_mesh("cpu", (dist.get_world_size(),))
model = Mixture()
for part in (*model.experts, model):
    fully_shard(part, mesh=mesh)
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(8):
    routes = torch.arange(6) % (2 if (dist.get_rank(), step) == (2, 3) else 3)
    opt.zero_grad()
    model(torch.randn(6, 12), routes).pow(2).mean().backward()
    opt.step()
dist.destroy_process_group()
