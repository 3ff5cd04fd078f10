"""Hugging Face's Trainer, which evaluates, saves, and then resumes."""

import tempfile

import torch
from tiny_gpt import Gpt, note, texts
from transformers import Trainer, TrainingArguments


class Model(Gpt):
    def forward(self, text, labels):
        loss = super().forward(text)
        note(loss.detach())
        return {"loss": loss}


def rows(count):
    return [{"text": it, "labels": it} for it in texts(count)]


for steps in (40, 80):
    torch.manual_seed(0)
    arguments = TrainingArguments(
        tempfile.gettempdir() + "/run",
        max_steps=steps,
        learning_rate=0.01,
        eval_strategy="steps",
        eval_steps=20,
        save_steps=20,
        use_cpu=True,
        report_to=[],
        disable_tqdm=True,
    )
    trainer = Trainer(Model(), arguments, train_dataset=rows(384), eval_dataset=rows(32))
    trainer.train(resume_from_checkpoint=steps > 40)
