"""From a killed agent to the next step on a spare, against a Slurm requeue of srun torchrun."""

import os
import sys
import time
from contextlib import suppress

import psutil
from measuring import Command, Comparison, Setup, wait_for

from benchmarks.restart import RANKS, SCRIPT, first_steps
from benchmarks.slurm_start import CLUSTER, on_login_node

# It requeues itself at once, where Slurm alone would wait for the node to time out.
USUAL_SCRIPT = f"""#!/bin/bash
#SBATCH --nodes={RANKS} --ntasks-per-node=1 --requeue
head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
srun --kill-on-bad-exit=1 torchrun --nnodes {RANKS} --rdzv-id "$SLURM_JOB_ID" \\
  --rdzv-backend c10d --rdzv-endpoint "$head:29500" requeued.py || scontrol requeue "$SLURM_JOB_ID"
"""


def has_standbys(setup: Setup, count: int) -> bool | None:
    found = 0
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += process.name() == "muster-standby" and process.cwd() == str(setup.folder)
    return found == count or None


def recovery(setup: Setup, submit: Command, standbys: int = 0) -> float:
    for file in setup.folder.glob("stepped-*"):
        file.unlink()
    on_login_node(setup, *submit)
    rank = psutil.Process(int(first_steps(setup, 0)[-1][0]))
    wait_for("the standbys", lambda: has_standbys(setup, standbys))
    agent = psutil.Process(rank.ppid())
    killed_at = time.monotonic()
    agent.kill()
    stepped_at = max(float(moment) for _, moment in first_steps(setup, 1))
    wait_for("the job to end", lambda: not on_login_node(setup, "squeue", "--noheader") or None)
    return stepped_at - killed_at


def run(setup: Setup) -> list[Comparison]:
    if os.geteuid() != 0:
        print("Skipped: starting a Slurm cluster needs root.", file=sys.stderr)
        return []
    (setup.folder / "train.py").write_text(SCRIPT)
    by_launch = SCRIPT.replace('["TORCHELASTIC_RESTART_COUNT"]', '.get("SLURM_RESTART_COUNT", "0")')
    (setup.folder / "requeued.py").write_text(by_launch)
    (setup.folder / "usual.sbatch").write_text(USUAL_SCRIPT)
    options = ["--backend", "slurm", "--nodes", str(RANKS), "--set", "spareNodes=1"]
    options += ["--set", "failurePolicy.warmRestart=true"]
    muster: Command = [setup.muster, "submit", *options, "--", "python", "train.py"]
    setup.output([CLUSTER, "up", "cluster"])
    try:
        ours, theirs = setup.medians(
            lambda: recovery(setup, muster, standbys=RANKS + 1),
            lambda: recovery(setup, ["sbatch", "usual.sbatch"]),
        )
    finally:
        setup.output([CLUSTER, "down", "cluster"])
    measure = "SIGKILL of an agent to the next step, on a spare with warmRestart"
    return [Comparison(measure, "s", ours, "requeued srun torchrun", theirs, least_ratio=10)]
