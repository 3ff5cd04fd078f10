"""DataParallel, against one Python process on the joined batch, and against Python's DDP."""

from collections.abc import Callable
from dataclasses import dataclass

import planned_model
import torch
from harness import Muster
from harness.library import Ranks, needs_library, on_layouts
from planned_model import PlannedModel
from plans import Results, carry_out, same_bits

pytestmark = needs_library

STEPS = 3
FEATURES = 4 * 4 * 4
SHAPES = {
    "filters": [4, 3, 3, 3],
    "never": [7],
    "filter_bias": [4],
    "hidden": [17, FEATURES],
    "frozen": [17],
    "rare": [5, 17],
    "head": [5, 17],
    "gain": [],
}


@dataclass
class Turn:
    """One backward pass of one rank."""

    step: int
    batch: int
    rank: int
    is_last_rank: bool


@dataclass
class Case:
    name: str
    syncs: tuple[bool, ...] = (True,)  # for each backward pass of a step
    samples: Callable[[Turn], int] = lambda turn: 3 + turn.rank
    uses_rare: Callable[[Turn], bool] = lambda turn: True
    bucket_bytes: int = 25 << 20
    plain_backward: bool = False
    set_to_none: bool = True
    channels_last: bool = False
    has_buffers: bool = False
    broadcast_buffers: bool = True


def last_rank_runs_dry(turn: Turn) -> int:
    return 0 if turn.is_last_rank and turn.rank > 0 and turn.step != 1 else 4


def by_last_rank_then_none_then_first(turn: Turn) -> bool:
    return [turn.is_last_rank, False, turn.rank == 0][turn.step]


CASES = [
    Case("ordinary"),
    Case("plain backward", plain_backward=True),
    Case("a bucket each", bucket_bytes=1),
    Case("several buckets", bucket_bytes=700, plain_backward=True),
    Case("no_sync", syncs=(False, False, True), bucket_bytes=700),
    Case("two synced passes", syncs=(True, True), bucket_bytes=700),
    Case("no_sync after a synced pass", syncs=(True, False, True), plain_backward=True),
    Case("zeroed in place", set_to_none=False, uses_rare=by_last_rank_then_none_then_first),
    Case("unused on some", uses_rare=by_last_rank_then_none_then_first, bucket_bytes=1),
    Case("unused, plain", uses_rare=by_last_rank_then_none_then_first, plain_backward=True),
    Case(
        "used only under no_sync",
        syncs=(False, True),
        uses_rare=lambda turn: turn.is_last_rank and turn.batch == 0,
        bucket_bytes=700,
    ),
    Case("no loss", samples=last_rank_runs_dry, bucket_bytes=700),
    Case("an empty batch", samples=last_rank_runs_dry, plain_backward=True),
    Case(
        "no loss after no_sync",
        syncs=(False, True),
        samples=lambda turn: 0 if turn.is_last_rank and turn.batch == 1 else 4,
    ),
    Case("channels_last", channels_last=True, syncs=(False, True)),
]
BUFFER_CASES = [
    Case("buffers", has_buffers=True),
    Case("buffers and no_sync", has_buffers=True, syncs=(False, True), plain_backward=True),
    Case("own buffers", has_buffers=True, broadcast_buffers=False),
]


def make_plan(case: Case, rank: int, size: int) -> dict:
    """Every rank begins with other weights, and only rank 0's may count."""
    generator = torch.Generator().manual_seed(rank)

    def draw(*shape: int) -> torch.Tensor:
        values = torch.randn(shape, generator=generator) / 4
        is_last = case.channels_last and len(shape) == 4
        return values.contiguous(memory_format=torch.channels_last) if is_last else values

    def make_step(step: int) -> list[dict]:
        turns = [
            [Turn(step, batch, other, other == size - 1) for other in range(size)]
            for batch in range(len(case.syncs))
        ]
        joined = sum(case.samples(turn) for batch in turns for turn in batch)
        return [
            {
                "images": draw(case.samples(batch[rank]), 3, 6, 6),
                "targets": draw(case.samples(batch[rank]), 5),
                "uses_rare": case.uses_rare(batch[rank]),
                "weight": size / joined,
                "syncs": syncs,
            }
            for batch, syncs in zip(turns, case.syncs, strict=True)
        ]

    buffers = {
        "batches": torch.tensor(0),
        "center": torch.zeros(FEATURES),
        "mean": torch.zeros(FEATURES),
        "variance": torch.ones(FEATURES),
    }
    # Python's DDP leaves the first buffers alone too, unless it is to broadcast them.
    shift = rank if case.broadcast_buffers else 0
    settings = ["name", "bucket_bytes", "plain_backward", "set_to_none", "broadcast_buffers"]
    return {name: getattr(case, name) for name in settings} | {
        "learning_rate": 0.1,
        "parameters": [
            {"name": name, "value": draw(*shape), "trained": name != "frozen"}
            for name, shape in SHAPES.items()
        ],
        "buffers": [
            {"name": name, "value": value + shift}
            for name, value in buffers.items()
            if case.has_buffers
        ],
        "steps": [make_step(step) for step in range(STEPS)],
    }


def make_plans(cases: list[Case], size: int) -> list[list[dict]]:
    return [[make_plan(case, rank, size) for case in cases] for rank in range(size)]


def train_in_one_process(plans: tuple[dict, ...]) -> Results:
    first, results = plans[0], {}
    model = PlannedModel(first)
    for step in range(STEPS):
        batches = [batch for plan in plans for batch in plan["steps"][step]]
        images, targets = (torch.cat([it[key] for it in batches]) for key in ("images", "targets"))
        uses_rare = torch.cat([torch.full([len(it["images"])], it["uses_rare"]) for it in batches])
        model.zero_grad(first["set_to_none"])
        (model(images, uses_rare) - targets).square().sum(1).mean().backward()
        for name, parameter in model.named_parameters():
            if parameter.grad is not None:
                results[f"gradient {step} of {name}"] = parameter.grad.clone()
                # torch.optim takes seconds to import.
                parameter.data.sub_(parameter.grad, alpha=first["learning_rate"])
    results |= model.state_dict()
    return {f"{first['name']}/{name}": value for name, value in results.items()}


@on_layouts()
def test_gradients_are_those_of_one_process_on_the_joined_batch(ranks: Ranks):
    plans = make_plans(CASES, ranks.layout.size)
    results, _ = carry_out(ranks, "planned-training", plans)
    wanted = {}
    for plans_of_case in zip(*plans, strict=True):
        wanted |= train_in_one_process(plans_of_case)
    for own in results:
        # A gradient that no rank has must be undefined, or weight decay would move its parameter.
        assert own.keys() == wanted.keys()
        assert [name for name in own if not same_bits(own[name], results[0][name])] == []
    # Above 1, the order of a sum alone moves a float32 by more than 1e-6 on some processors.
    torch.testing.assert_close(results[0], wanted, rtol=1e-6, atol=1e-6)
    # Fused optimizers read a gradient in its parameter's order.
    for name in ("filters", "gradient 2 of filters"):
        assert results[0][f"channels_last/{name}"].is_contiguous(memory_format=torch.channels_last)


@on_layouts("2")
def test_buffers_end_as_under_pythons_ddp(ranks: Ranks, muster: Muster):
    plans = make_plans(BUFFER_CASES, 2)
    for rank, plan in enumerate(plans):
        torch.save(plan, muster.folder / f"plan-{rank}.pt")
    muster.run(command=["python", planned_model.__file__], ranksPerNode=2)
    python = [torch.load(muster.folder / f"python-{rank}.pt") for rank in range(2)]
    results, _ = carry_out(ranks, "planned-training", plans)

    assert not python[0]["own buffers/center"].allclose(python[1]["own buffers/center"])
    for rank, own in enumerate(results):
        # Python's rank 1 gets rank 0's buffers only as its next forward pass begins.
        wanted = {
            name: python[rank if name.startswith("own buffers/") else 0][name] for name in python[0]
        }
        torch.testing.assert_close({name: own[name] for name in wanted}, wanted, rtol=0, atol=1e-6)
    shared = [name for name in results[0] if not name.startswith("own buffers/")]
    assert [name for name in shared if not same_bits(results[0][name], results[1][name])] == []
