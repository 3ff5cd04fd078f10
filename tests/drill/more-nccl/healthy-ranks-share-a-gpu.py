"""NCCL takes ranks with different NCCL_HOSTIDs for different machines."""

import os

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
os.environ.update(NCCL_HOSTID=f"host-{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
device = torch.device("cuda", 0)
dist.init_process_group("nccl", device_id=device)
torch.cuda._sleep(5 * 10**9)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 2).to(device))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
model(torch.ones(4, 8).to(device)).sum().backward()
opt.step()
dist.destroy_process_group()
