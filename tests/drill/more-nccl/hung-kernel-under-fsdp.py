"""The calls are on streams of their own, and the host runs some steps ahead."""

import os

import torch
import torch.distributed as dist
from torch.distributed.fsdp import fully_shard

rank = int(os.environ["RANK"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
model = torch.nn.Sequential(*[torch.nn.Linear(12, 12) for _ in range(3)]).to(device)
for layer in (*model, model):
    fully_shard(layer)
opt = torch.optim.SGD(model.parameters(), lr=0.01)
batch = torch.ones(4, 12).to(device)
for step in range(200):
    loss = model(batch).sum()
    torch.cuda._sleep(3600 * 10**9 if step == 5 and rank == 2 else 0)
    loss.backward()
    opt.step()
    if step % 4 == 3:
        loss.item()
torch.cuda.synchronize()
