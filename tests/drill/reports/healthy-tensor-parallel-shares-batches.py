"""Nothing is wrong: tensor-parallel ranks must read the same batches, and hold different slices of
the weights."""

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.utils.data import DataLoader, TensorDataset

dist.init_process_group("gloo")
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 8))
parallelize_module(
    model,
    init_device_mesh("cpu", (dist.get_world_size(),)),
    {"0": ColwiseParallel(), "2": RowwiseParallel()},
)
opt = torch.optim.AdamW(model.parameters(), lr=0.01)
loader = DataLoader(
    TensorDataset(torch.randn(192, 8)),
    batch_size=8,
    shuffle=True,
    generator=torch.Generator().manual_seed(1),
)
for _epoch in range(3):
    for (x,) in loader:
        opt.zero_grad()
        (model(x) - x).pow(2).mean().backward()
        opt.step()
dist.destroy_process_group()
