"""Data-parallel training with Hugging Face Accelerate."""

import torch
from accelerate import Accelerator
from torch import nn


def main() -> None:
    accelerator = Accelerator()
    rank, world_size = accelerator.process_index, accelerator.num_processes

    # Ranks start with different weights and data, so only training together makes them agree.
    torch.manual_seed(rank)
    inputs = torch.randn(256, 8, device=accelerator.device)
    targets = inputs.sum(dim=1, keepdim=True)
    model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 1))
    model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), lr=0.01))

    for _ in range(2):
        for batch, target in zip(inputs.split(32), targets.split(32), strict=True):
            optimizer.zero_grad()
            accelerator.backward(nn.functional.mse_loss(model(batch), target))
            optimizer.step()

    weights = sum(parameter.sum().item() for parameter in model.parameters())
    # One write, newline included, keeps the line whole when ranks share a terminal.
    print(f"rank {rank} of {world_size}: weights={weights:.6f}\n", end="", flush=True)
    accelerator.end_training()


if __name__ == "__main__":
    main()
