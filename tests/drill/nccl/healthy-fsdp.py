"""Sharded training, with prefetching and clipping."""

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

for _step in range(150):
    loss = model(torch.randn(4, 12).to(device)).pow(2).mean()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    opt.step()
    opt.zero_grad()
    torch.cuda._sleep(4 * 10**7)
torch.cuda.synchronize()
dist.destroy_process_group()
