"""One seed and a plain shuffling loader: every rank trains on the very same batches."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader, TensorDataset

dist.init_process_group("gloo")
torch.manual_seed(0)
inputs = torch.randn(256, 8)
loader = DataLoader(
    TensorDataset(inputs, inputs.sum(1, keepdim=True)), batch_size=8, shuffle=True
)  # here
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for epoch in range(3):
    for x, y in loader:
        opt.zero_grad()
        torch.nn.functional.mse_loss(model(x), y).backward()
        opt.step()
    print(f"rank {dist.get_rank()} epoch {epoch} ended on {x.sum():.3f}")
dist.destroy_process_group()
