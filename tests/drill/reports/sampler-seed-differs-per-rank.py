"""Each rank gives DistributedSampler its own seed, so the shards overlap and a quarter of the
samples go unseen."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

dist.init_process_group("gloo")
seed = 1234 + dist.get_rank()
data = TensorDataset(torch.randn(256, 8, generator=torch.Generator().manual_seed(0)))
sampler = DistributedSampler(data, seed=seed)  # here
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for epoch in range(3):
    sampler.set_epoch(epoch)
    for (x,) in DataLoader(data, batch_size=8, sampler=sampler):
        opt.zero_grad()
        model(x).pow(2).mean().backward()
        opt.step()
shards = [None] * dist.get_world_size()
dist.all_gather_object(shards, list(sampler))
print(len(set().union(*shards)), "samples")
dist.destroy_process_group()
