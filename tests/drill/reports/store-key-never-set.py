"""Rank 1 reads its neighbour's entry from a store, but forgets to wrap around and asks for a
rank that does not exist."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
board = dist.FileStore("board", dist.get_world_size())
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(10):
    opt.zero_grad()
    loss = model(torch.randn(4, 8)).pow(2).mean()
    loss.backward()
    opt.step()
    if step == 4:
        board.set(f"score/{rank}", str(loss.item()))
        rival = float(board.get(f"score/{rank + 1}"))  # here
dist.destroy_process_group()
