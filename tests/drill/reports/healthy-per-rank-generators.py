"""Nothing is wrong: there is no DistributedSampler, but each rank draws its samples with a
generator of its own."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader, RandomSampler, TensorDataset

dist.init_process_group("gloo")
torch.manual_seed(0)
data = TensorDataset(torch.randn(4096, 8))
dice = torch.Generator().manual_seed(100 + dist.get_rank())
loader = DataLoader(
    data,
    batch_size=8,
    sampler=RandomSampler(data, replacement=True, num_samples=256, generator=dice),
)
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for _epoch in range(3):
    for (x,) in loader:
        opt.zero_grad()
        model(x).pow(2).mean().backward()
        opt.step()
dist.destroy_process_group()
