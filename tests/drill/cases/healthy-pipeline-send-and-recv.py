"""Nothing is wrong: three stages pass activations along, so they make different numbers of
calls."""

import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank, last = dist.get_rank(), dist.get_world_size() - 1
stage = torch.nn.Linear(8, 8)
opt = torch.optim.SGD(stage.parameters(), lr=0.01 * (rank + 1))
for step in range(40):
    x = torch.randn(4, 8)
    if rank > 0:
        dist.recv(x, rank - 1)
    y = stage(x)
    if rank < last:
        dist.send(y.detach(), rank + 1)
    opt.zero_grad()
    y.pow(2).mean().backward()
    opt.step()
    if step % 10 == 9:
        dist.barrier()
    time.sleep(0.1)
dist.destroy_process_group()
