"""Nothing is wrong: the ranks time out in different calls, and elastic_launch starts others."""

import os
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.distributed.launcher.api import LaunchConfig, elastic_launch


def work():
    rank, restarts = int(os.environ["RANK"]), os.environ["TORCHELASTIC_RESTART_COUNT"]
    store = f"file://{os.path.abspath(restarts)}"
    dist.init_process_group("gloo", store, timedelta(seconds=6), world_size=2, rank=rank)
    if restarts == "0" and rank == 1:
        dist.barrier()
    total = torch.ones(4)
    dist.all_reduce(total)
    dist.destroy_process_group()


config = LaunchConfig(
    min_nodes=1,
    max_nodes=1,
    nproc_per_node=2,
    rdzv_backend="c10d",
    rdzv_endpoint="localhost:0",
    local_addr="127.0.0.1",
    run_id="trial",
    max_restarts=1,
    start_method="fork",
)
elastic_launch(config, work)()
