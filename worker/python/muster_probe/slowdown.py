"""Finds the step from which steps have been slower, and the part that grew."""

from __future__ import annotations

from .stacks import Json
from .step_clock import PARTS

MOST_WINDOWS = 64
FEWEST_WINDOWS = 4  # on each side
LEAST_RATIO = 1.3
LEAST_SECONDS = 0.002


def _median(values: list[float]) -> float:
    return sorted(values)[len(values) // 2]


class Slowdown:
    def __init__(self) -> None:
        self._windows: list[tuple[int, list[float]]] = []  # its first step, and a mean one's parts
        self._size, self._count = 4, 0
        self._first, self._sums = 0, [0.0] * PARTS

    def add(self, number: int, totals: list[float]) -> None:
        """`totals` are of all steps before this one."""
        if self._count == self._size:
            means = [(now - then) / self._size for now, then in zip(totals, self._sums)]
            windows = [*self._windows, (self._first, means)]
            if len(windows) == MOST_WINDOWS:
                pairs = zip(windows[::2], windows[1::2])
                windows = [(a[0], [(x + y) / 2 for x, y in zip(a[1], b[1])]) for a, b in pairs]
                self._size *= 2
            self._windows, self._count = windows, 0
        if self._count == 0:
            self._first, self._sums = number, list(totals)
        self._count += 1

    def find(self) -> Json | None:
        windows = self._windows
        lengths = [sum(parts) for _, parts in windows]
        splits = range(FEWEST_WINDOWS, len(windows) - FEWEST_WINDOWS + 1)
        if not splits:
            return None
        mean = sum(lengths) / len(lengths)
        # Up to the change, steps fall short of the mean by the most.
        at = min(splits, key=lambda it: sum(lengths[:it]) - it * mean)
        before, after = _median(lengths[:at]), _median(lengths[at:])
        usual_after = sorted(lengths[at:])[(len(lengths) - at) // 5]
        if usual_after < max(before * LEAST_RATIO, before + LEAST_SECONDS):
            return None
        growth = [
            _median([it[1][part] for it in windows[at:]])
            - _median([it[1][part] for it in windows[:at]])
            for part in range(PARTS)
        ]
        part = growth.index(max(growth))
        return {"step": windows[at][0], "before": before, "after": after, "part": part}
