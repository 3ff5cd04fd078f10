"""How much of its steps a rank spends waiting for others, from samples that cost a step nothing."""

from __future__ import annotations

import time
from collections import Counter, deque

from .stacks import Json, Spot, Trail, frame_json, is_in_model, own_part

WINDOWS = (24, 240)  # of sampled steps: the short one for a gross straggler, the long for a mild


class Pace:
    def __init__(self) -> None:
        self._step = 0
        self._step_seen_at = time.monotonic()
        self._samples = self._waits = 0
        # Each step counts once, however long, so that an evaluation makes no straggler.
        self._shares: deque[float] = deque(maxlen=max(WINDOWS))
        self._seconds: deque[float] = deque(maxlen=9)
        self._on_gpu: deque[bool] = deque(maxlen=48)
        self._busy: deque[tuple[Spot, bool]] = deque(maxlen=48)

    def wants_more(self) -> bool:
        return len(self._shares) < max(WINDOWS)

    def sample(self, step: int, is_waiting: bool, trail: Trail, is_gpu_busy: bool = False) -> None:
        if step != self._step:
            now = time.monotonic()
            if self._step > 0:
                self._shares.append(self._waits / self._samples)
                self._seconds.append((now - self._step_seen_at) / (step - self._step))
            self._step, self._step_seen_at = step, now
            self._samples = self._waits = 0
        self._samples += 1
        self._waits += is_waiting
        if is_waiting or step == 0 or self._samples > 8:
            return
        self._on_gpu.append(is_gpu_busy)
        # A host that is ahead of its GPU may be at any line.
        own = () if is_gpu_busy else own_part(trail)
        if own:
            self._busy.append((own[-1], is_in_model(trail)))

    def json(self) -> Json | None:
        if not self._shares:
            return None
        windows = [list(self._shares)[-size:] for size in WINDOWS]
        place, in_model = Counter(self._busy).most_common(1)[0][0] if self._busy else (None, False)
        return {
            "windows": [{"steps": len(it), "waited": sum(it) / len(it)} for it in windows],
            "stepSeconds": sorted(self._seconds)[len(self._seconds) // 2],
            "place": frame_json(place),
            "inModel": in_model,
            "onGpu": 2 * sum(self._on_gpu) > len(self._on_gpu),
        }
