"""save_checkpoint contains a barrier, but only rank 0 calls it."""

import os
import tempfile

import lightning as L
import torch
from torch.utils.data import DataLoader


class Net(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(8, 1)

    def training_step(self, batch, batch_idx):
        loss = self.layer(batch).pow(2).mean()
        return loss

    def on_train_epoch_end(self):
        if self.trainer.is_global_zero:
            with tempfile.TemporaryDirectory() as folder:
                self.trainer.save_checkpoint(os.path.join(folder, "last.ckpt"))  # here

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
