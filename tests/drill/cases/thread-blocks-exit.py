"""Training finishes, but rank 0 never exits: its non-daemon logging thread still waits for work."""

import queue
import threading

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP


def write_logs(lines):
    while True:
        print(lines.get(), flush=True)  # here


dist.init_process_group("gloo")
rank = dist.get_rank()
lines = queue.Queue()
if rank == 0:
    threading.Thread(target=write_logs, args=(lines,)).start()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for _step in range(20):
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
lines.put("training finished")
dist.barrier()
dist.destroy_process_group()
