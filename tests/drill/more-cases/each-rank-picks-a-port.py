"""Each rank works out a port of its own."""

import os

import torch.distributed as dist

os.environ["MASTER_PORT"] = str(23880 + int(os.environ["RANK"]))
dist.init_process_group("gloo")  # here
