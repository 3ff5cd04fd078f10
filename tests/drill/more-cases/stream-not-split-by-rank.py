"""An IterableDataset that ignores the rank, under FSDP."""

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.utils.data import DataLoader, IterableDataset


class Stream(IterableDataset):
    def __iter__(self):
        return iter(torch.randn(160, 8, generator=torch.Generator().manual_seed(0)))


dist.init_process_group("gloo")
model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Linear(8, 2))
fully_shard(model, mesh=init_device_mesh("cpu", (2,)))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for x in DataLoader(Stream(), batch_size=8):  # here
    opt.zero_grad()
    model(x).pow(2).mean().backward()
    opt.step()
dist.destroy_process_group()
