"""The parent has used OpenMP; the forked worker hangs in it on the one sample big enough to be
split, which is rank 1's."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader, Dataset, DistributedSampler


class Images(Dataset):
    def __len__(self):
        return 64

    def __getitem__(self, index):
        image = torch.rand(1_000_000 if index == 41 else 64)
        image = image.mul(2).sub(1)  # here
        return image[:8].clone()


torch.set_num_threads(2)
dist.init_process_group("gloo")
mean = torch.rand(1_000_000).mul(2).mean()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
data = Images()
loader = DataLoader(
    data,
    batch_size=4,
    sampler=DistributedSampler(data, shuffle=False),
    num_workers=1,
    multiprocessing_context="fork",
    worker_init_fn=lambda _: torch.set_num_threads(2),
)
for batch in loader:
    opt.zero_grad()
    model(batch - mean).pow(2).mean().backward()
    opt.step()
dist.destroy_process_group()
