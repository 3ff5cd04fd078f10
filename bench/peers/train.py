"""What muster-train does with `mlp` and `cnn`, under Python's DDP, with its options and output."""

import argparse
import gzip
import math
import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
from joining import join
from torch import nn


def read_idx(folder: Path, name: str, header: int) -> torch.Tensor:
    plain = folder / name
    content = (
        plain.read_bytes() if plain.exists() else gzip.decompress(Path(f"{plain}.gz").read_bytes())
    )
    return torch.frombuffer(bytearray(content), dtype=torch.uint8, offset=header)


def read_split(folder: Path, prefix: str) -> tuple[torch.Tensor, torch.Tensor]:
    images = read_idx(folder, f"{prefix}-images-idx3-ubyte", 16).view(-1, 28, 28)
    labels = read_idx(folder, f"{prefix}-labels-idx1-ubyte", 8).long()
    return images, labels


def mean_and_deviation(images: torch.Tensor) -> tuple[float, float]:
    shares = images.flatten().bincount().double() / images.numel()
    values = torch.arange(len(shares))
    mean = (shares * values).sum()
    return mean.item(), (shares * (values - mean) ** 2).sum().sqrt().item()


def make_model(name: str) -> nn.Module:
    def dense(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Linear(inputs, outputs), nn.ReLU(inplace=True)]

    def block(inputs: int, outputs: int) -> list[nn.Module]:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return [convolution, nn.BatchNorm2d(outputs), nn.MaxPool2d(2), nn.ReLU()]

    if name == "mlp":
        return nn.Sequential(nn.Flatten(), *dense(784, 512), *dense(512, 512), nn.Linear(512, 10))
    head = [nn.Flatten(), *dense(32 * 7 * 7, 128), nn.Dropout(0.25), nn.Linear(128, 10)]
    return nn.Sequential(*block(1, 16), *block(16, 32), *head)


class Trainer:
    def __init__(self, options: argparse.Namespace, device: torch.device) -> None:
        self.options, self.device = options, device
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        images, labels = read_split(options.data, "train")
        self.mean, self.deviation = mean_and_deviation(images)
        self.images, self.labels = images.to(device), labels.to(device)
        torch.manual_seed(self.rank)
        layout = torch.channels_last if options.channels_last else torch.contiguous_format
        model = make_model(options.model).to(device, memory_format=layout)
        self.model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
        self.optimizer = torch.optim.AdamW(model.parameters(), options.lr, fused=True)
        self.steps = 0

    def forward(self, model: nn.Module, images: torch.Tensor) -> torch.Tensor:
        inputs = images.float().sub_(self.mean).mul_(1 / self.deviation)
        is_last = self.options.channels_last
        inputs = inputs.unsqueeze(3).permute(0, 3, 1, 2) if is_last else inputs.unsqueeze(1)
        if self.options.precision == "fp32":
            return model(inputs)
        with torch.autocast(self.device.type, torch.bfloat16):
            return model(inputs).float()

    def train_epoch(self, epoch: int) -> str:
        order = torch.randperm(len(self.labels), generator=torch.Generator().manual_seed(epoch))
        own = order[: len(order) // self.size * self.size][self.rank :: self.size]
        batches = own.to(self.device).split(self.options.batch_size)
        total = torch.zeros([], device=self.device)
        self.model.train()
        dist.all_reduce(total)
        began = time.perf_counter()
        for rows in batches:
            if self.options.schedule == "cosine":
                angle = math.pi * self.steps / (len(batches) * self.options.epochs)
                self.optimizer.param_groups[0]["lr"] = self.options.lr * (1 + math.cos(angle)) / 2
            self.optimizer.zero_grad()
            outputs = self.forward(self.model, self.images.index_select(0, rows))
            loss = nn.functional.cross_entropy(outputs, self.labels.index_select(0, rows))
            loss.backward()
            self.optimizer.step()
            total += loss.detach()
            self.steps += 1
            if self.steps == 1:
                print("took the first step", flush=True)
        # On a GPU, this is what waits for the steps.
        own_loss = total.item() / len(batches)
        speed = len(own) * self.size / (time.perf_counter() - began)
        return f"loss={own_loss:.4f} accuracy={self.accuracy():.4f} samplesPerSecond={speed:.0f}"

    def accuracy(self) -> float:
        images, labels = (it.to(self.device) for it in read_split(self.options.data, "t10k"))
        model = self.model.module.eval()
        with torch.no_grad():
            guesses = torch.cat([self.forward(model, part).argmax(1) for part in images.split(256)])
        return float(guesses.eq(labels).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=["mlp", "cnn"], required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--lr", type=float, default=0.001)
    parser.add_argument("--schedule", choices=["constant", "cosine"], default="constant")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--backend", choices=["gloo", "nccl"], default="gloo")
    parser.add_argument("--channels-last", action="store_true")
    parser.add_argument("--paced", action="store_true", help="read a line before each epoch")
    options = parser.parse_args()

    device = torch.device(os.environ["MUSTER_DEVICE"])
    if device.type == "cuda":
        torch.cuda.set_device(device)
    join(options.backend)
    trainer = Trainer(options, device)
    for epoch in range(1, options.epochs + 1):
        if options.paced and not sys.stdin.readline():
            break
        print(f"epoch {epoch}/{options.epochs} {trainer.train_epoch(epoch)}", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
