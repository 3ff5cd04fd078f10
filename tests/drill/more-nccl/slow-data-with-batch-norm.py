"""With buffers, the early rank waits in forward and not in backward."""

import os
import time

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl")
net = torch.nn.Linear(8, 2)
net.register_buffer("running_mean", torch.zeros(2))
model = torch.nn.parallel.DistributedDataParallel(net.to(device))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(70):
    time.sleep(0.3 if rank == 1 else 0.01)
    model(torch.ones(4, 8).to(device)).sum().backward()
    opt.step()
dist.destroy_process_group()
