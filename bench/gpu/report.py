"""Checks, their results, and the table that shows them."""

import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Result:
    outcome: Literal["ok", "FAILED", "skipped"]
    detail: str = ""


@dataclass(frozen=True)
class Check:
    name: str
    run: Callable[[], Result]


class Report:
    """Starts no check after `deadline`, so that a borrowed machine still gives a whole table."""

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self._rows = [["Check", "Result", "Time", ""]]

    def run(self, checks: Sequence[Check], at_once: int = 1) -> None:
        with ThreadPoolExecutor(at_once) as pool:
            self._rows += pool.map(self._row, checks)

    def _row(self, check: Check) -> list[str]:
        began = time.monotonic()
        result = Result("FAILED", "no time was left; name it in ONLY")
        if began < self._deadline:
            # Whatever goes wrong, the other checks are still made: time on a GPU is scarce.
            try:
                result = check.run()
            except Exception as error:
                result = Result("FAILED", str(error) or repr(error))
        print(f"{check.name}: {result.outcome} {result.detail}", file=sys.stderr, flush=True)
        seconds = f"{time.monotonic() - began:.0f} s"
        return [check.name, result.outcome, seconds, result.detail.partition("\n")[0]]

    def count(self, outcome: str) -> int:
        return sum(row[1] == outcome for row in self._rows)

    def table(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self._rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in self._rows)
