"""The parts of earlier batches may never retire, and nobody waits in them."""

import os
import time

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
inbox, outbox = torch.empty(4, device=device), torch.ones(4).to(device)
dist.barrier()
for step in range(10):
    if step == 5 and rank == 1:
        time.sleep(3600)  # here
    both = [dist.P2POp(dist.isend, outbox, 1 - rank), dist.P2POp(dist.irecv, inbox, 1 - rank)]
    for work in dist.batch_isend_irecv(both):
        work.wait()
    inbox.cpu()
