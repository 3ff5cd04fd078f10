"""A captured call is not made, so ranks may capture as many as they like."""

import os
import time

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl")
value = torch.ones(4).to(device)
dist.all_reduce(value)
torch.cuda.synchronize()
graphs = [torch.cuda.CUDAGraph() for _ in range(1 + 2 * rank)]
for graph in graphs:
    with torch.cuda.graph(graph):
        dist.all_reduce(value)
        time.sleep(0.5)
graphs[0].replay()
torch.cuda._sleep(4 * 10**9 if rank == 0 else 0)
dist.broadcast(value, 0)
dist.all_reduce(value)
dist.barrier()
del graph, graphs
dist.destroy_process_group()
