"""Two ranks capture different numbers of graphs with an all_reduce, and replay one each."""

import os
import sys

import torch
import torch.distributed as dist

rank = 1 if (child := os.fork()) == 0 else 0
torch.cuda.set_device(rank)
dist.init_process_group("nccl", f"file://{sys.argv[1]}", rank=rank, world_size=2)
total = torch.tensor([1]).cuda()
dist.all_reduce(total)

graphs = [torch.cuda.CUDAGraph() for _ in range(1 + rank)]
for graph in graphs:
    with torch.cuda.graph(graph):
        dist.all_reduce(total)
assert total.item() == 2

graphs[-1].replay()
graphs[-1].replay()
dist.all_reduce(total)
assert total.item() == 16

del graph, graphs
dist.destroy_process_group()
print("all checked")
if child:
    os.waitpid(child, 0)
