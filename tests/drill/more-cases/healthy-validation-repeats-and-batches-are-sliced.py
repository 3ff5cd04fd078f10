"""Each rank slices one global batch, and validation has one order throughout."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
data = TensorDataset(torch.randn(256, 8, generator=torch.Generator().manual_seed(0)))
train = DataLoader(data, 16, shuffle=True, generator=torch.Generator().manual_seed(1))
validation = DataLoader(data, 8, sampler=DistributedSampler(data))
for _epoch in range(3):
    with torch.no_grad():
        for (x,) in DataLoader(data, 16):
            model(x)
    for (x,) in train:
        opt.zero_grad()
        model(x[rank::2]).pow(2).mean().backward()
        opt.step()
    for (x,) in validation:
        model.module(x)
dist.destroy_process_group()
