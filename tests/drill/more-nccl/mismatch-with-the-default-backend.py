"""No backend is named, and the barrier goes to the GPU's."""

import os

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group(backend="cpu:gloo,cuda:nccl" if torch.__version__ < "2.15" else None)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 2).to(device))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(20):
    loss = model(torch.ones(4, 8).to(device)).sum()
    loss.backward()
    opt.step()
    loss.item()
    if step == 5 and rank == 0:
        dist.barrier()  # here
