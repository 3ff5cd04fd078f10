"""Rank 1 polls for a build lock left by an earlier run and never reaches init_process_group."""

import os
import tempfile
import time

import torch
import torch.distributed as dist

if os.environ["RANK"] == "1":
    _, lock = tempfile.mkstemp(suffix=".lock")  # nobody will remove it
    while os.path.exists(lock):
        time.sleep(0.5)  # here
dist.init_process_group("gloo")
dist.all_reduce(torch.ones(1))
dist.destroy_process_group()
