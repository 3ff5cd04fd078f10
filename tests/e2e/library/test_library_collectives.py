"""Job's collectives on seeded random tensors, against the same sums made in one Python process."""

import itertools
import math
import random
from dataclasses import dataclass

import torch
from harness.library import GPU_LAYOUTS, LAYOUTS, Ranks, needs_library, on_layouts
from plans import Results, carry_out, same_bits

pytestmark = needs_library

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
INTEGERS = [torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64]
TYPES = [*FLOATS, *INTEGERS, torch.bool]
REDUCERS = {
    "sum": torch.sum,
    "mean": torch.mean,
    "min": torch.amin,
    "max": torch.amax,
    "product": torch.prod,
}
FORMS = ["dense", "dense", "tiny", "transposed", "gapped", "unaligned", "empty", "0-dim"]


@dataclass
class Operand:
    """One view, of each rank's own storage."""

    storages: list[torch.Tensor]
    shape: list[int]
    strides: list[int]
    offset: int

    def view(self, storage: torch.Tensor) -> torch.Tensor:
        return storage.as_strided(self.shape, self.strides, self.offset)

    def stacked(self) -> torch.Tensor:
        return torch.stack([self.view(storage) for storage in self.storages])


@dataclass
class Call:
    name: str
    operation: str
    operands: list[Operand]
    reduction: str = ""
    root: int = 0

    def plan(self, rank: int) -> dict:
        operands = [
            {
                "storage": it.storages[rank],
                "shape": it.shape,
                "strides": it.strides,
                "offset": it.offset,
            }
            for it in self.operands
        ]
        return vars(self) | {"operands": operands}


class Planner:
    def __init__(self, size: int, seed: str) -> None:
        self.size = size
        self.random = random.Random(seed)
        self.generator = torch.Generator().manual_seed(self.random.getrandbits(32))
        self.calls: list[Call] = []

    def values(self, count: int, dtype: torch.dtype, reduction: str) -> torch.Tensor:
        if dtype.is_floating_point or dtype.is_complex:
            return torch.randn(count, dtype=dtype, generator=self.generator)
        if dtype == torch.bool:
            return torch.randint(2, [count], generator=self.generator).bool()
        # As large as they can be without overflow.
        limits = torch.iinfo(dtype)
        most = {"sum": limits.max // self.size, "product": int(limits.max**0.25) - 1}
        high = most.get(reduction, limits.max)
        low = -high if dtype.is_signed else 0
        return torch.randint(low, high + (high < limits.max), [count], generator=self.generator).to(
            dtype
        )

    def operand(self, form: str, dtype: torch.dtype, reduction: str) -> Operand:
        rows, columns = (round(math.exp(self.random.uniform(0.7, 5.5))) for _ in range(2))
        shape, strides, offset = {
            "dense": ([rows, columns], [columns, 1], 0),
            "tiny": ([self.random.randint(1, 4)], [1], 0),
            "transposed": ([rows, columns], [1, rows], 0),
            "gapped": ([rows, columns], [2 * columns + 3, 2], 2),
            "unaligned": ([rows * columns], [1], 1),
            "empty": ([0, columns], [columns, 1], 0),
            "0-dim": ([], [], 1),
            "huge": ([1_300_000 + rows], [1], 0),
        }[form]
        count = (
            offset + 2 + sum(max(n - 1, 0) * step for n, step in zip(shape, strides, strict=True))
        )
        storages = [self.values(count, dtype, reduction) for _ in range(self.size)]
        return Operand(storages, shape, strides, offset)

    def add(
        self, operation: str, dtype: torch.dtype, forms: list[str], reduction: str = ""
    ) -> None:
        name = f"call {len(self.calls)}: {operation} {reduction} of {dtype} {forms}"
        operands = [self.operand(form, dtype, reduction) for form in forms]
        self.calls.append(
            Call(name, operation, operands, reduction, self.random.randrange(self.size))
        )


def plan_calls(size: int, seed: str) -> list[Call]:
    planner = Planner(size, seed)
    choose = planner.random.choices
    for dtype, reduction in itertools.product(TYPES, REDUCERS):
        if reduction != "mean" or dtype in FLOATS:
            planner.add("all_reduce", dtype, ["dense"], reduction)
            planner.add("start_all_reduce", dtype, choose(FORMS, k=3), reduction)
    for form in sorted(set(FORMS)):
        planner.add("all_reduce", choose(TYPES)[0], [form], "sum")
        planner.add("broadcast", choose(TYPES)[0], [form])
        planner.add("all_gather", choose(TYPES)[0], [form])
    for operation in ("broadcast", "all_gather"):
        planner.add(operation, torch.complex64, ["dense"])
        planner.add(operation, torch.float32, ["huge"])
    planner.add("start_all_reduce", torch.float32, ["tiny", "huge", "gapped"], "mean")
    # The ranks wait for nothing in the background until the end, so both kinds of call mingle.
    planner.random.shuffle(planner.calls)
    return planner.calls


def check_reduced(name: str, got: torch.Tensor, stacked: torch.Tensor, reduction: str) -> None:
    reduce = REDUCERS[reduction]
    if not stacked.is_floating_point():
        assert same_bits(got, reduce(stacked.long(), 0).to(stacked.dtype)), name
    elif reduction in ("min", "max"):
        assert same_bits(got, reduce(stacked, 0)), name
    else:
        # Each rank may add one rounding, in any order. Products of halves reach the subnormals.
        limits = torch.finfo(stacked.dtype)
        scale = reduce(stacked.double().abs(), 0) + 32 * limits.smallest_normal
        error = (got.double() - reduce(stacked.double(), 0)).abs()
        assert (error <= len(stacked) * limits.eps * scale).all(), name


def check(call: Call, results: list[Results]) -> None:
    for number, operand in enumerate(call.operands):
        stacked = operand.stacked()
        storages = [own[f"{call.name}/{number}"] for own in results]
        if call.reduction:
            wanted = operand.view(storages[0])
            check_reduced(call.name, wanted, stacked, call.reduction)
        for rank, storage in enumerate(storages):
            whole = operand.storages[rank].clone()
            if call.operation == "all_gather":
                assert same_bits(results[rank][f"{call.name}/gathered"], stacked), call.name
            else:
                operand.view(whole).copy_(wanted if call.reduction else stacked[call.root])
            assert same_bits(storage, whole), f"{call.name} on rank {rank}"


def plan_calls_without_kernels(size: int, seed: str) -> list[Call]:
    """Packing several tensors, or one with gaps, takes a kernel. The emulator's compute nothing."""
    planner = Planner(size, seed)
    # Those that the emulator can add, and the two that go round NCCL.
    types = [torch.float32, torch.float64, torch.int32, torch.int64, torch.uint8]
    for dtype, reduction in itertools.product([*types, torch.int16, torch.bool], REDUCERS):
        if reduction != "mean" or dtype in FLOATS:
            planner.add("all_reduce", dtype, ["dense"], reduction)
            planner.add("start_all_reduce", dtype, ["unaligned"], reduction)
    for dtype, form in itertools.product([*TYPES, torch.complex64], ["dense", "empty", "0-dim"]):
        planner.add("broadcast", dtype, [form])
        planner.add("all_gather", dtype, [form])
    planner.random.shuffle(planner.calls)
    return planner.calls


@on_layouts(*LAYOUTS, *GPU_LAYOUTS)
def test_collectives_match_a_plain_reference(ranks: Ranks):
    size = ranks.layout.size
    plan = plan_calls_without_kernels if ranks.layout.gpus else plan_calls
    calls = plan(size, seed=str(ranks.layout))
    plans = [[call.plan(rank) for call in calls] for rank in range(size)]
    results, lines = carry_out(ranks, "planned-collectives", plans)
    for call in calls:
        check(call, results)
    texts = [f"text of {root}: '{'abcd'[root] * 3 * root}'" for root in range(size)]
    assert lines == [texts] * size


@on_layouts("2", "2-on-tcp", "1+3")
def test_a_started_all_reduce_goes_on_without_wait(ranks: Ranks):
    size = ranks.layout.size
    total = sum(range(1, size + 1))
    assert ranks.run("background") == [[f"from {total} to {total}"]] * size


@on_layouts("3", "2+2")
def test_nobody_passes_a_barrier_before_all_have_come(ranks: Ranks):
    assert ranks.run("barrier") == [["all had arrived"]] * ranks.layout.size
