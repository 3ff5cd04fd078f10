"""An eager new_group is a split, and needs the ranks that it leaves out."""

import os
import time

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
dist.barrier()
if rank == 2:
    time.sleep(3600)  # here
dist.new_group([0, 1])
dist.barrier()
