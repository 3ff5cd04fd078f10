"""The script starts its ranks with elastic_launch, and one of them makes another call."""

import torch
import torch.distributed as dist
from torch.distributed.launcher.api import LaunchConfig, elastic_launch


def work():
    dist.init_process_group("gloo")
    if dist.get_rank() == 2:
        dist.barrier()  # here
    dist.all_reduce(torch.ones(4))


config = LaunchConfig(
    min_nodes=1,
    max_nodes=1,
    nproc_per_node=3,
    rdzv_backend="c10d",
    rdzv_endpoint="localhost:0",
    local_addr="127.0.0.1",
    run_id="trial",
    max_restarts=0,
    start_method="fork",
)
elastic_launch(config, work)()
