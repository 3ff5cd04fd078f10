"""The test's side of exchange.h."""

from typing import Any

import torch
from harness.library import Ranks

Results = dict[str, torch.Tensor]


def carry_out(
    ranks: Ranks, scenario: str, plans: list[Any]
) -> tuple[list[Results], list[list[str]]]:
    """Gives each rank its plan. Returns each rank's tensors, and its lines."""
    for rank, plan in enumerate(plans):
        torch.save(plan, ranks.folder / f"plan-{rank}.pt")
    lines = ranks.run(scenario)
    files = [ranks.folder / f"results-{rank}.pt" for rank in range(len(plans))]
    results = [torch.load(file, weights_only=False) for file in files]
    # They are large, and pytest keeps the folders of its last runs.
    for file in list(ranks.folder.glob("*.pt")):
        file.unlink()
    return results, lines


def same_bits(one: torch.Tensor, other: torch.Tensor) -> bool:
    def as_bytes(tensor: torch.Tensor) -> torch.Tensor:
        return (
            torch.empty(tensor.numel(), dtype=tensor.dtype)
            .copy_(tensor.flatten())
            .view(torch.uint8)
        )

    alike = (one.dtype, one.shape) == (other.dtype, other.shape)
    return alike and (one.numel() == 0 or torch.equal(as_bytes(one), as_bytes(other)))
