"""A native decoder crashes on one sample, inside rank 1's DataLoader worker."""

import ctypes

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader, Dataset, DistributedSampler


class Clips(Dataset):
    def __len__(self):
        return 96

    def __getitem__(self, index):
        if index == 61:
            ctypes.string_at(0)  # here
        return torch.randn(8)


dist.init_process_group("gloo")
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
data = Clips()
for batch in DataLoader(
    data, batch_size=4, sampler=DistributedSampler(data, shuffle=False), num_workers=1
):
    opt.zero_grad()
    model(batch).pow(2).mean().backward()
    opt.step()
dist.destroy_process_group()
