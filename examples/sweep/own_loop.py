"""A search in which each run depends on the last: raise the rate for as long as that helps."""

import argparse
import math
import sys
from pathlib import Path

import muster

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--runs", type=int, default=8)
command = [sys.executable, Path(__file__).with_name("fit_line.py")]

rate, best_rate, least_loss = 0.002, None, math.inf
for _ in range(parser.parse_args().runs):
    job = muster.run(command=command, ranks_per_node=2, params={"lr": rate}, quiet=True, check=True)
    loss = job.metrics["val_loss"]
    print(f"{job.id}: lr {rate:g} gives {loss:.4g}")
    if loss >= least_loss:
        break
    rate, best_rate, least_loss = rate * 4, rate, loss
print(f"best lr: {best_rate:g}")
