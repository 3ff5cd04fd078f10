"""The models, and their training, in plain PyTorch."""

import math
import re
import warnings
from pathlib import Path

import torch
from harness import ROOT
from made_up_data import CLASSES, FEATURES, Arrays
from safetensors.torch import load_file
from torch import nn

torch.set_num_threads(1)


def documented(name: str) -> nn.Module:
    """A built-in model, as the docs tell users to write it."""
    page = (ROOT / "docs/runtime.md").read_text()
    [code] = re.findall(r"```python\n(from collections .*?)```", page, re.DOTALL)
    names = {}
    exec(code, names)
    return names[name]()


def plain() -> nn.Module:
    return nn.Sequential(nn.Linear(FEATURES, 16), nn.Tanh(), nn.Linear(16, CLASSES))


def noisy() -> nn.Module:
    layers = [nn.Linear(FEATURES, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.3)]
    return nn.Sequential(*layers, nn.Linear(16, CLASSES))


class Statistics(nn.Module):
    """Has each kind of buffer, a frozen layer and an unused one."""

    def __init__(self) -> None:
        super().__init__()
        self.frozen = nn.Linear(FEATURES, 16).requires_grad_(False)
        self.norm = nn.BatchNorm1d(16)
        self.unused = nn.Linear(2, 2)
        self.output = nn.Linear(16, CLASSES)
        self.register_buffer("centre", torch.zeros(FEATURES))
        self.register_buffer("passes", torch.zeros((), dtype=torch.long))
        self.register_buffer("ceiling", torch.tensor(math.inf))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if self.training:
            self.centre.lerp_(x.mean(0), 0.5)
            self.passes = self.passes + 1
        return self.output(self.norm(self.frozen(x - self.centre)).minimum(self.ceiling))


class Tied(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(FEATURES, 8)
        self.output = nn.Linear(8, FEATURES)
        self.output.weight = self.embedding.weight

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.output(self.embedding(tokens)).transpose(1, 2)


def sliced() -> nn.Module:
    model = plain()
    model[0].weight = nn.Parameter(torch.randn(16, 2 * FEATURES)[:, :FEATURES])
    return model


class Replacing(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(FEATURES, CLASSES)
        self.register_buffer("last", torch.zeros(CLASSES))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        outputs = self.layer(x) - self.last
        if self.training:
            self.last = self.layer(x).detach().mean(0)
        return outputs


class Counting(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(FEATURES, CLASSES)
        self.calls, self.total, self.scale = 0, torch.zeros(()), torch.ones(())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        self.calls += 1
        self.total.add_(1)
        return self.layer(x) * self.scale


class Pair(nn.Linear):
    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return x, self.weight


MODELS = {
    "plain": plain,
    "noisy": noisy,
    "statistics": Statistics,
    "tied": Tied,
    "sliced": sliced,
    "replacing": Replacing,
    "counting": Counting,
    "pair": lambda: Pair(1, 1),
    "double": lambda: plain().double(),
    "frozen": lambda: plain().requires_grad_(False),
}


def make(name: str, seed: int = 0) -> nn.Module:
    torch.manual_seed(seed)
    return MODELS[name]() if name in MODELS else documented(name)


def write_scripts(folder: Path) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # TorchScript is deprecated.
        for name in MODELS:
            torch.jit._script.script(make(name)).save(folder / f"{name}.pt")
    torch.save(plain().state_dict(), folder / "weights.pt")


def split_of(arrays: Arrays, split: str) -> tuple[torch.Tensor, torch.Tensor]:
    def widened(name: str) -> torch.Tensor:
        tensor = torch.from_numpy(arrays[f"{split}.{name}"])
        return tensor.float() if tensor.is_floating_point() else tensor.long()

    inputs, pixels = widened("inputs"), torch.from_numpy(arrays["train.inputs"])
    if pixels.dtype == torch.uint8:
        deviation, mean = torch.std_mean(pixels.float(), correction=0)
        inputs = ((inputs - mean) / deviation).unsqueeze(1)
    return inputs, widened("targets")


def loss_of(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    if targets.is_floating_point():
        return nn.functional.mse_loss(outputs.float(), targets)
    return nn.functional.cross_entropy(outputs.float(), targets)


@torch.no_grad()
def score(model: nn.Module, arrays: Arrays) -> dict[str, float]:
    inputs, targets = split_of(arrays, "test")
    outputs = model.eval()(inputs)
    if targets.is_floating_point():
        return {"testLoss": loss_of(outputs, targets).item()}
    return {"accuracy": (outputs.argmax(1) == targets).float().mean().item()}


def train(model, arrays, optimizer, rates, clip_norm=None, bf16=False, **settings) -> list[dict]:
    """One step an epoch, which makes the order of the samples irrelevant. Gives their metrics."""
    inputs, targets = split_of(arrays, "train")
    stepper = getattr(torch.optim, optimizer)(model.parameters(), **settings)
    epochs = []
    for rate in rates:
        stepper.param_groups[0]["lr"] = rate
        stepper.zero_grad()
        with torch.autocast("cpu", enabled=bf16):
            outputs = model.train()(inputs)
        loss = loss_of(outputs, targets)
        loss.backward()
        if clip_norm:
            assert nn.utils.clip_grad_norm_(model.parameters(), clip_norm) > clip_norm
        stepper.step()
        epochs.append({"loss": loss.item()} | score(model, arrays))
    return epochs


def load(name: str, checkpoint: Path) -> nn.Module:
    model = make(name, seed=99)
    model.load_state_dict(load_file(checkpoint / "model.safetensors"), strict=True)
    return model


def distance(first: nn.Module, second: nn.Module) -> float:
    """The largest difference in a parameter or a buffer."""
    pairs = zip(first.state_dict().values(), second.state_dict().values(), strict=True)
    return max(torch.where(a == b, 0, a - b).abs().max().item() for a, b in pairs)
