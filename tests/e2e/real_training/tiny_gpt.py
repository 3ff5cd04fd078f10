"""The model and the data of the scripts beside this."""

import torch
import torch.nn.functional as F
from torch import nn

VOCABULARY, LENGTH, WIDTH = 32, 16, 32


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(2))
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        q, k, v = self.qkv(self.norms[0](x)).chunk(3, -1)
        x = x + F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return x + self.down(F.gelu(self.up(self.norms[1](x))))


class Gpt(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(LENGTH, WIDTH)
        self.blocks = nn.Sequential(Block(), Block())
        self.drop, self.head = nn.Dropout(0.1), nn.Linear(WIDTH, VOCABULARY)

    def forward(self, text):
        """Gives the loss."""
        x = self.drop(self.tokens(text[:, :-1]) + self.places.weight)
        return F.cross_entropy(self.head(self.blocks(x)).flatten(0, 1), text[:, 1:].flatten())


def texts(count=384):
    dice = torch.Generator().manual_seed(0)
    return torch.randint(1, 3, (count, LENGTH + 1), generator=dice).cumsum(1) % VOCABULARY


def note(loss):
    """In one write, since ranks share their output."""
    print(f"<{torch.distributed.get_rank()} {float(loss)!r}>\n", end="", flush=True)
