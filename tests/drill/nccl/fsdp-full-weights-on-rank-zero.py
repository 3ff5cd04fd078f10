"""Gathering sharded weights is a collective, and only rank 0 does it."""

import os

import torch
import torch.distributed as dist
from torch.distributed.fsdp import fully_shard

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
model = torch.nn.Sequential(*[torch.nn.Linear(12, 12) for _ in range(3)]).to(device)
for layer in model:
    fully_shard(layer)
fully_shard(model)
opt = torch.optim.AdamW(model.parameters())

for step in range(20):
    loss = model(torch.randn(4, 12).to(device)).pow(2).mean()
    loss.backward()
    opt.step()
    loss.item()
    if step == 5 and rank == 0:
        whole = {name: p.full_tensor().cpu() for name, p in model.named_parameters()}  # here
        torch.save(whole, "weights.pt")
dist.destroy_process_group()
