"""Nothing is wrong: rank 0 writes a checkpoint to slow storage for 12 s, using almost no CPU,
while rank 1 waits at a barrier."""

import io
import tempfile
import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for _step in range(20):
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
if rank == 0:
    buffer = io.BytesIO()
    torch.save(model.module.state_dict(), buffer)
    with tempfile.TemporaryFile(buffering=0) as f:
        for part in range(12):
            f.write(buffer.getvalue()[part::12])
            time.sleep(1)  # throttled storage
dist.barrier()
dist.destroy_process_group()
