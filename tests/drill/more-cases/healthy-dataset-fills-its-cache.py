"""Memory grows through the first epoch, and then no more."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader


class Cached(dict):
    def __len__(self):
        return 200

    def __missing__(self, index):
        return self.setdefault(index, torch.randn(65536, 8))


dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
loader = DataLoader(Cached(), shuffle=True)
for _epoch in range(2):
    for x in loader:
        opt.zero_grad()
        model(x[0, :64]).pow(2).mean().backward()
        opt.step()
dist.destroy_process_group()
