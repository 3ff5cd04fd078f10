"""One rank never joins, and the other trains alone after its time-out."""

import os
from datetime import timedelta

import torch
import torch.distributed as dist

if os.environ["RANK"] == "0":
    try:
        dist.init_process_group("gloo", timeout=timedelta(seconds=6))
    except RuntimeError:
        print("alone", torch.ones(1))
