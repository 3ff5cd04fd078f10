"""From submission until every rank has joined the process group, on a real Slurm cluster."""

import os
import sys
import time
from pathlib import Path

from measuring import Command, Comparison, Setup, wait_for

CLUSTER = Path(__file__).resolve().parents[2] / "tests/clusters/slurm.sh"
NODES, RANKS_PER_NODE = 2, 2
MOST_OF_PEERS_TIME = 0.75

RANK = """import pathlib, sys, time
import torch.distributed as dist
dist.init_process_group("gloo")
pathlib.Path(sys.argv[1], str(dist.get_rank())).write_text(repr(time.time()))
dist.barrier()
dist.destroy_process_group()
"""

USUAL_SCRIPT = f"""#!/bin/bash
#SBATCH --nodes={NODES} --ntasks-per-node=1 --cpus-per-task={RANKS_PER_NODE}
head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
srun torchrun --nnodes {NODES} --nproc-per-node {RANKS_PER_NODE} --rdzv-id "$SLURM_JOB_ID" \\
  --rdzv-backend c10d --rdzv-endpoint "$head:29500" rank.py "$1"
"""


def on_login_node(setup: Setup, *command: str | Path) -> str:
    path = f"PATH={setup.python_bin}:/usr/bin:/bin"
    return setup.output([CLUSTER, "exec", "cluster", "env", path, *command])


def seconds_to_start(setup: Setup, submit: Command) -> float:
    stamps = setup.folder / f"stamps-{time.monotonic_ns()}"
    stamps.mkdir()
    # The clock starts on the login node, so that getting there is not counted.
    output = on_login_node(setup, "sh", "-c", 'date +%s.%N; exec "$@"', "sh", *submit, stamps)
    world = NODES * RANKS_PER_NODE
    wait_for("the ranks", lambda: len(list(stamps.iterdir())) == world or None)
    wait_for("the job to end", lambda: not on_login_node(setup, "squeue", "--noheader") or None)
    return max(float(stamp.read_text()) for stamp in stamps.iterdir()) - float(output.split()[0])


def run(setup: Setup) -> list[Comparison]:
    if os.geteuid() != 0:
        print("Skipped: starting a Slurm cluster needs root.", file=sys.stderr)
        return []
    (setup.folder / "rank.py").write_text(RANK)
    (setup.folder / "usual.sbatch").write_text(USUAL_SCRIPT)
    shape = ["--backend", "slurm", "--nodes", str(NODES), "-n", str(RANKS_PER_NODE)]
    muster: Command = [setup.muster, "submit", *shape, "--", "python", "rank.py"]
    setup.output([CLUSTER, "up", "cluster"])
    try:
        ours, theirs = setup.medians(
            lambda: seconds_to_start(setup, muster),
            lambda: seconds_to_start(setup, ["sbatch", "usual.sbatch"]),
        )
    finally:
        setup.output([CLUSTER, "down", "cluster"])
    measure = f"sbatch to {NODES} x {RANKS_PER_NODE} ranks initialised"
    return [Comparison(measure, "s", ours, "srun torchrun", theirs, 1 / MOST_OF_PEERS_TIME)]
