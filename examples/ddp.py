"""Plain DistributedDataParallel, as it would be written for torchrun."""

import os

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


def main() -> None:
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    else:
        device = torch.device("cpu")
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    rank, world_size = dist.get_rank(), dist.get_world_size()

    # Ranks start with different weights and data, so only training together makes them agree.
    torch.manual_seed(rank)
    inputs = torch.randn(256, 8, device=device)
    targets = inputs.sum(dim=1, keepdim=True)
    network = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 1))
    model = DistributedDataParallel(network.to(device))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    for _ in range(2):
        for batch, target in zip(inputs.split(32), targets.split(32), strict=True):
            optimizer.zero_grad()
            nn.functional.mse_loss(model(batch), target).backward()
            optimizer.step()

    weights = sum(parameter.sum().item() for parameter in model.parameters())
    # One write, newline included, keeps the line whole when ranks share a terminal.
    print(f"rank {rank} of {world_size}: weights={weights:.6f}\n", end="", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
