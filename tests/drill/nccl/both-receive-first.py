"""Two stages each receive before they send."""

import os

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
dist.barrier()
inbox, outbox = torch.empty(4, device=device), torch.ones(4).to(device)
dist.recv(inbox, 1 - rank)  # here
dist.send(outbox, 1 - rank)
print(inbox.cpu())
dist.destroy_process_group()
