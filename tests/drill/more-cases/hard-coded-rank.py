"""Both ranks call themselves rank 0."""

import torch.distributed as dist

dist.init_process_group("gloo", rank=0, world_size=2)  # here
