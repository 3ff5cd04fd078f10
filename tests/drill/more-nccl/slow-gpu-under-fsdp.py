"""The others wait in every layer's all_gather, and no host ever reads a result."""

import os

import torch
import torch.distributed as dist
from torch.distributed.fsdp import fully_shard

rank = int(os.environ["RANK"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
model = torch.nn.Sequential(*[torch.nn.Linear(12, 12) for _ in range(3)]).to(device)
for layer in model:
    layer.register_forward_hook(lambda *_: torch.cuda._sleep(10**8 if rank == 0 else 10**7))
    fully_shard(layer)
fully_shard(model)
opt = torch.optim.SGD(model.parameters(), lr=0.01)
batch = torch.ones(4, 12).to(device)
for _ in range(70):
    model(batch).sum().backward()
    opt.step()
torch.cuda.synchronize()
dist.destroy_process_group()
