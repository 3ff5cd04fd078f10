"""The last rank has fewer predictions to gather."""

import os

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
predictions = torch.ones(3 if rank == 2 else 4, 3).to(device)
gathered = torch.empty(world * len(predictions), 3, device=device)
dist.all_gather_into_tensor(gathered, predictions)  # here
print(gathered.cpu().shape)
dist.destroy_process_group()
