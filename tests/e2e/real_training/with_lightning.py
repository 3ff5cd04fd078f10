"""Lightning, with validation and checkpoints."""

import lightning
import torch
from tiny_gpt import Gpt, note, texts
from torch.utils.data import DataLoader


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.gpt = Gpt()

    def training_step(self, text):
        loss = self.gpt(text)
        note(loss.detach())
        return loss

    def validation_step(self, text):
        self.log("val_loss", self.gpt(text), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=0.01)


lightning.seed_everything(0)
trainer = lightning.Trainer(
    accelerator="cpu", strategy="ddp", devices=2, max_epochs=3, enable_progress_bar=False
)
trainer.fit(Module(), DataLoader(texts(), 8, shuffle=True), DataLoader(texts(32), 8))
