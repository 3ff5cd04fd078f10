"""What a rank trains on: its model's first inputs, and the order of each pass over a DataLoader."""

from __future__ import annotations

import sys
import weakref
import zlib
from collections.abc import Mapping
from typing import Any, Iterator

from .learning import elements_of
from .stacks import Json, Spot, caller, frame_json

INPUTS_COMPARED = 6
SAMPLED_ELEMENTS = 256
INDICES_COMPARED = 16
BATCHES_TO_BE_TRAINING = 2


def _tensors_in(value: Any, depth: int = 3) -> Iterator[Any]:
    if type(value) is sys.modules["torch"].Tensor:
        yield value
    elif depth > 0 and isinstance(value, (list, tuple, Mapping)):
        for item in list(value.values() if isinstance(value, Mapping) else value)[:8]:
            yield from _tensors_in(item, depth - 1)


def _digest_of(inputs: Any) -> int:
    digest = 0
    for tensor in _tensors_in(inputs):
        is_plain = tensor.layout is sys.modules["torch"].strided and not tensor.is_nested
        if is_plain and tensor.device.type in ("cpu", "cuda"):
            # An odd stride, or it might hit only the padding of each row.
            values = elements_of(tensor)[:: tensor.numel() // SAMPLED_ELEMENTS | 1].tolist()
            digest = zlib.crc32(repr(values).encode(), digest)
    return digest


def _shuffler_of(sampler: Any) -> Any:
    """The sampler within that promises a new order, if there is one."""
    data = sys.modules["torch.utils.data"]
    for _ in range(4):
        if isinstance(sampler, data.DistributedSampler):
            return sampler if getattr(sampler, "shuffle", False) else None
        if isinstance(sampler, data.RandomSampler):
            return sampler
        sampler = getattr(sampler, "sampler", getattr(sampler, "batch_sampler", None))
    return None


def _batches_in(sampler: Any) -> int:
    """0 if that is not known. Another sampler's `__len__` may shuffle, and so draw numbers."""
    data = sys.modules["torch.utils.data"]
    inner = sampler.sampler if type(sampler) is data.BatchSampler else sampler
    is_torchs = type(inner) in (data.RandomSampler, data.SequentialSampler, data.DistributedSampler)
    return len(sampler) if is_torchs else 0


class _Pass:
    def __init__(self, iterator: Any, steps: int) -> None:
        # Persistent workers keep their iterator, and give it a new source for each pass.
        self.source, self.dataset = iterator._sampler_iter, id(iterator._dataset)
        self.place = caller()
        self.indices: list[int] = []
        self.steps = steps
        self.batches = self.batches_trained_on = 0
        self.is_judged = False


class DataOrder:
    def __init__(self) -> None:
        self._passes: weakref.WeakKeyDictionary[Any, _Pass] = weakref.WeakKeyDictionary()
        self._orders: dict[int, list[int]] = {}  # of the last pass of training, by its dataset
        self._inputs: list[int] = []
        self._first_pass: tuple[weakref.ref[_Pass], int] | None = None
        self._sampler_place: Spot | None = None
        self._loop_place: Spot | None = None
        self.is_collecting = False
        self.found: Json = {}

    def on_sampler(self) -> None:
        self._sampler_place = self._sampler_place or caller()

    def on_optimizer(self) -> None:
        """A new model may well be given the old order."""
        self._orders.clear()

    def on_batch(self, iterator: Any, indices: Any, steps: int) -> None:
        known = self._passes.get(iterator)
        if known is None or known.source is not iterator._sampler_iter:
            known = self._passes[iterator] = _Pass(iterator, steps)
            self._loop_place = known.place
            self.is_collecting = len(self._inputs) < INPUTS_COMPARED
        known.batches += 1
        if known.is_judged:
            return
        # A loader of validation sees no step between its batches, or many.
        known.batches_trained_on += steps == known.steps + 1
        known.steps = steps
        if len(known.indices) < INDICES_COMPARED:
            batch = indices if isinstance(indices, list) else [indices]
            known.indices += [it for it in batch[:INDICES_COMPARED] if isinstance(it, int)]
        has_indices = len(known.indices) >= INDICES_COMPARED or not known.indices
        if has_indices and known.batches_trained_on >= BATCHES_TO_BE_TRAINING:
            known.is_judged = True
            self._judge(iterator, known)

    def _judge(self, iterator: Any, known: _Pass) -> None:
        if not known.indices:
            return
        is_first = self._first_pass is None
        if is_first:
            self._first_pass = weakref.ref(known), _batches_in(iterator._index_sampler)
        shuffler = _shuffler_of(iterator._index_sampler)
        if shuffler is None:
            return
        is_split = hasattr(shuffler, "num_replicas")
        if is_first and is_split and isinstance(getattr(shuffler, "seed", None), int):
            split = {"part": shuffler.rank, "parts": shuffler.num_replicas}
            place = frame_json(self._sampler_place or known.place)
            split.update(seed=str(shuffler.seed), samples=shuffler.total_size, place=place)
            self.found = {**self.found, "split": split}
        if self._orders.get(known.dataset) == known.indices and len(set(known.indices)) > 4:
            order = {"isDistributed": is_split, "place": frame_json(known.place)}
            self.found = {"sameOrder": order, **self.found}
        if len(self._orders) < 8 or known.dataset in self._orders:
            self._orders[known.dataset] = known.indices

    def batches_left_of_first_pass(self) -> int:
        if self._first_pass is None or (known := self._first_pass[0]()) is None:
            return 0
        return max(self._first_pass[1] - known.batches, 0)

    def wants_inputs(self) -> bool:
        """Without a loader, equal inputs are mostly made up, for a test or a benchmark."""
        if not self.is_collecting:
            return False
        torch = sys.modules["torch"]
        is_capturing = torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
        return bool(torch.is_grad_enabled()) and not is_capturing

    def on_inputs(self, channel: str, inputs: Any) -> None:
        self.is_collecting = len(self._inputs) + 1 < INPUTS_COMPARED
        self._inputs.append(_digest_of(inputs))
        if len(self._inputs) == INPUTS_COMPARED and len(set(self._inputs)) > INPUTS_COMPARED // 2:
            digest = "".join(f"{it:08x}" for it in self._inputs)
            found = {"channel": channel, "digest": digest, "place": frame_json(self._loop_place)}
            self.found = {**self.found, "inputs": found}
