"""Only rank 0 loads the weights, after DDP's one broadcast has been and gone."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
if rank == 0:
    torch.save(torch.nn.Linear(8, 1).state_dict(), "last.pt")
model = DDP(torch.nn.Linear(8, 1))
if rank == 0:
    model.module.load_state_dict(torch.load("last.pt"))  # here
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for _step in range(60):
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
print(f"rank {rank} ends with {model.module.weight.sum():.3f}")
dist.destroy_process_group()
