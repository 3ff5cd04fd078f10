"""The two back ends of one group are independent, so their calls may be interleaved differently."""

import os

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("cpu:gloo,cuda:nccl")
on_gpu, on_cpu = torch.ones(4).to(device), torch.ones(2)
dist.all_reduce(on_gpu)
for _step in range(3):
    torch.cuda._sleep(3 * 10**9)
    for tensor in (on_gpu, on_cpu) if rank == 0 else (on_cpu, on_gpu):
        dist.all_reduce(tensor)
    on_gpu.cpu()
dist.destroy_process_group()
