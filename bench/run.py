"""Runs the benchmarks, and prints each figure beside its peer's.

Every module in bench/benchmarks has `run(setup: Setup) -> list[Comparison]`.
"""

import argparse
import importlib
import os
import pkgutil
import sys
import tempfile
import traceback
from pathlib import Path

import benchmarks
from measuring import Comparison, Setup

ROOT = Path(__file__).resolve().parents[1]


def figure(value: float, unit: str) -> str:
    return f"{value:.{2 if value < 10 else 1}f} {unit}"


def table(comparisons: list[Comparison]) -> str:
    rows = [["Measure", "muster", "Peer", "", "Ratio", "Target", "Met"]]
    for entry in comparisons:
        rows.append(
            [
                entry.measure,
                figure(entry.ours, entry.unit),
                entry.peer,
                figure(entry.theirs, entry.unit) if entry.peer else "",
                f"{entry.ratio:.2f}x" if entry.peer else "",
                entry.target(),
                {True: "yes", False: "NO", None: ""}[entry.met()],
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run those whose names contain one of these")
    parser.add_argument("--rounds", type=int, default=7, help="samples behind each median")
    arguments = parser.parse_args()
    known = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    chosen = [name for name in known if any(part in name for part in arguments.names or [""])]
    if not chosen:
        parser.error(f"no benchmark matches; there are: {', '.join(known)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    muster = Path(os.environ.get("MUSTER_BIN", ROOT / "build/bin")).resolve() / "muster"
    if not muster.exists():
        parser.error(f"{muster} does not exist; run `make bench`")

    sys.path.append(str(ROOT / "tests/support"))  # for the clusters of its harness
    comparisons: list[Comparison] = []
    broken = []
    for name in chosen:
        print(f"Running {name}", file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="muster-bench-") as folder:
            setup = Setup(muster, Path(sys.executable).parent, Path(folder), arguments.rounds)
            try:
                comparisons += importlib.import_module(f"benchmarks.{name}").run(setup)
            except Exception:  # The others' figures took long to get.
                traceback.print_exc()
                broken.append(name)
    print(table(comparisons))
    if broken:
        print(f"These ended in an error, and have no figures: {', '.join(broken)}", file=sys.stderr)
    return 1 if broken or any(entry.met() is False for entry in comparisons) else 0


if __name__ == "__main__":
    sys.exit(main())
