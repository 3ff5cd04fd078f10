"""Each group is destroyed right after its last call, while gloo's thread still has the tensor."""

import os

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
for number in range(100):
    dist.init_process_group(
        "gloo", f"file://{os.path.abspath(str(number))}", rank=rank, world_size=2
    )
    dist.all_reduce(torch.ones(4))
    dist.destroy_process_group()
