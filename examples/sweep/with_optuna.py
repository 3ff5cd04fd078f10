"""Optuna chooses the values once, here, and both ranks of a trial get the same."""

import argparse
import sys
from pathlib import Path

import muster
import optuna

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--trials", type=int, default=10)
command = [sys.executable, Path(__file__).with_name("fit_line.py")]

study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
for _ in range(parser.parse_args().trials):
    trial = study.ask()
    params = {"lr": trial.suggest_float("lr", 1e-4, 0.3, log=True)}
    job = muster.run(command=command, ranks_per_node=2, params=params, quiet=True)
    if job.succeeded:
        study.tell(trial, min(job.history("val_loss")))
    else:
        print(f"{job.id}: {job.message}")
        study.tell(trial, state=optuna.trial.TrialState.FAIL)
print(f"best lr: {study.best_params['lr']:g}")
