"""Hugging Face's Trainer on a tiny BERT that is built from a config, so nothing is downloaded."""

import os

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments


def main() -> None:
    arguments = TrainingArguments(
        output_dir=os.environ.get("MUSTER_CHECKPOINT_DIR", "checkpoints"),
        max_steps=20,
        logging_steps=5,
        ddp_find_unused_parameters=False,
        report_to=[],
        use_cpu=not torch.cuda.is_available(),
    )
    torch.manual_seed(0)
    tokens = torch.randint(0, 50, (256, 8))
    data = [{"input_ids": row, "labels": row[0] % 2} for row in tokens]
    config = BertConfig(
        vocab_size=50,
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
    )
    model = BertForSequenceClassification(config)
    Trainer(model=model, args=arguments, train_dataset=data).train()

    weights = sum(parameter.sum().item() for parameter in model.parameters())
    print(f"rank {arguments.process_index} of {arguments.world_size}: weights={weights:.6f}")


if __name__ == "__main__":
    main()
