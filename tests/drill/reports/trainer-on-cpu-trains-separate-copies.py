"""Without a GPU and without use_cpu=True, Accelerate makes no group, and each process trains
alone on all the data."""

import torch
from transformers import Trainer, TrainingArguments


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(8, 1)

    def forward(self, x, labels):
        return {"loss": torch.nn.functional.mse_loss(self.layer(x), labels)}


rows = [{"x": x, "labels": x.sum(0, keepdim=True)} for x in torch.randn(128, 8)]
args = TrainingArguments(
    "out", num_train_epochs=2, save_strategy="no", report_to=[], disable_tqdm=True
)  # here
trainer = Trainer(Net(), args, train_dataset=rows)
trainer.train()
print(
    "world",
    args.world_size,
    "steps",
    trainer.state.global_step,
    f"weights {trainer.model.layer.weight.sum():.4f}",
)
