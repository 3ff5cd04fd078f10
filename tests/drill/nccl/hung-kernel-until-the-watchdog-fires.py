"""The watchdog's abort is the symptom; the cause is one GPU that never reached the call."""

import datetime
import os

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
os.environ["TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC"] = "500"
dist.init_process_group("nccl", timeout=datetime.timedelta(seconds=15))
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 2).to(device))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(20):
    loss = model(torch.randn(4, 8).to(device)).pow(2).mean()
    if step == 5 and rank == 0:
        torch.cuda._sleep(3600 * 10**9)
    loss.backward()
    opt.step()
    loss.item()
dist.destroy_process_group()
