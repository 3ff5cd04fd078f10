"""Gathering a sharded model's full state is a collective, but only rank 0 does it."""

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.checkpoint.state_dict import StateDictOptions, get_model_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

dist.init_process_group("gloo")
mesh = init_device_mesh("cpu", (dist.get_world_size(),))
model = nn.Sequential(nn.Linear(12, 24), nn.ReLU(), nn.Linear(24, 6))
for part in (model[0], model[2], model):
    fully_shard(part, mesh=mesh)
opt = torch.optim.AdamW(model.parameters(), lr=1e-3)
for step in range(1, 11):
    opt.zero_grad()
    model(torch.randn(4, 12)).pow(2).mean().backward()
    opt.step()
    if step % 5 == 0 and dist.get_rank() == 0:
        state = get_model_state_dict(model, options=StateDictOptions(full_state_dict=True))  # here
        torch.save(state, f"step{step}.pt")
dist.destroy_process_group()
