"""Only rank 0 averages the loss for logging, so that call pairs up with rank 1's next
gradient sync."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(20):
    opt.zero_grad()
    loss = model(torch.randn(4, 8)).pow(2).mean()
    loss.backward()
    opt.step()
    if rank == 0 and step == 5:
        total = loss.detach().clone()
        dist.all_reduce(total)  # here
        print("loss", total.item() / dist.get_world_size())
dist.destroy_process_group()
