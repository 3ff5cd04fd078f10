"""A group with two back ends sends a bare barrier to NCCL, which waits for a long kernel."""

import os

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("cpu:gloo,cuda:nccl")
dist.all_reduce(torch.ones(4).to(device))
torch.cuda._sleep(6 * 10**9)
dist.group.WORLD.barrier().wait()
dist.destroy_process_group()
