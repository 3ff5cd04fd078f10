"""Nothing is wrong: three ranks pretrain, rank 0 leaves, and the other two fine-tune as ranks 0 and
1 of a new world."""

import os
import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP


def train(net, lr, pause):
    model = DDP(net)
    opt = torch.optim.SGD(model.parameters(), lr=lr)
    for _step in range(20):
        opt.zero_grad()
        model(torch.randn(4, 8)).pow(2).mean().backward()
        opt.step()
        time.sleep(pause)


dist.init_process_group("gloo")
rank, net = dist.get_rank(), torch.nn.Linear(8, 1)
train(net, 0.01, 0)
dist.barrier()
dist.destroy_process_group()
if rank > 0:
    time.sleep(4 if rank == 2 else 0)
    dist.init_process_group(
        "gloo", init_method=f"file://{os.path.abspath('second')}", rank=rank - 1, world_size=2
    )
    train(net, 0.001, 0.1)
    dist.barrier()
    dist.destroy_process_group()
