"""Nothing is wrong: an ordinary Lightning run that logs a synchronised metric on every rank."""

import os

import lightning as L
import torch
from torch.utils.data import DataLoader


class Net(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(8, 1)

    def training_step(self, batch, batch_idx):
        loss = self.layer(batch).pow(2).mean()
        self.log("loss", loss, sync_dist=True)
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


devices = int(os.environ["WORLD_SIZE"])
trainer = L.Trainer(
    accelerator="cpu",
    strategy="ddp",
    devices=devices,
    max_epochs=2,
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
)
trainer.fit(Net(), DataLoader(torch.randn(64, 8), batch_size=4))
