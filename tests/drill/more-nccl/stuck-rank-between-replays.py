"""Each step is one CUDA graph, with its all_reduce inside."""

import os
import time

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl")
value, graph = torch.ones(4).to(device), torch.cuda.CUDAGraph()
dist.all_reduce(value)
torch.cuda.synchronize()
with torch.cuda.graph(graph):
    dist.all_reduce(value)
    dist.all_reduce(value)
for step in range(20):
    if step == 5 and rank == 0:
        time.sleep(3600)  # here
    graph.replay()
    value.cpu()
