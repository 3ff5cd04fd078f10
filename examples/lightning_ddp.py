"""Data-parallel training with Lightning, whether a launcher starts the ranks or Lightning does."""

import argparse
import os

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Regression(lightning.LightningModule):
    def setup(self, stage: str) -> None:
        # Ranks start with different weights and data, so only training together makes them agree.
        torch.manual_seed(self.global_rank)
        self.network = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 1))
        inputs = torch.randn(256, 8)
        self.samples = TensorDataset(inputs, inputs.sum(dim=1, keepdim=True))

    def train_dataloader(self) -> DataLoader:
        return DataLoader(self.samples, batch_size=32)

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        inputs, targets = batch
        return nn.functional.mse_loss(self.network(inputs), targets)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.01)

    def on_train_end(self) -> None:
        rank, world_size = self.global_rank, self.trainer.world_size
        weights = sum(parameter.sum().item() for parameter in self.parameters())
        # One write, newline included, keeps the line whole when ranks share a terminal.
        print(f"rank {rank} of {world_size}: weights={weights:.6f}\n", end="", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--strategy", choices=["ddp", "ddp_spawn"], default="ddp")
    strategy = parser.parse_args().strategy

    if "LOCAL_WORLD_SIZE" in os.environ:  # Started once per rank.
        devices = int(os.environ["LOCAL_WORLD_SIZE"])
        nodes = int(os.environ["WORLD_SIZE"]) // devices
    else:  # Started once per node.
        devices = int(os.environ.get("PET_NPROC_PER_NODE", "1"))
        nodes = int(os.environ.get("PET_NNODES", "1"))

    trainer = lightning.Trainer(
        strategy=strategy,
        devices=devices,
        num_nodes=nodes,
        max_epochs=2,
        use_distributed_sampler=False,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Regression())


if __name__ == "__main__":
    main()
