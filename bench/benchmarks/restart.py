"""From SIGKILL of a rank to the next optimizer step, against torchrun at its best."""

import os
import signal
import time
from contextlib import suppress

import psutil
from measuring import PATIENCE, Command, Comparison, Setup, wait_for

RANKS = 2
# Each rank leaves a file with its pid and the time of its first step, on the system's one clock.
SCRIPT = """import os, time
import torch, torch.distributed as dist
attempt = os.environ["TORCHELASTIC_RESTART_COUNT"]
dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(10**6 if attempt == "0" else 2):
    optimizer.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    optimizer.step()
    if step == 0:
        name = f"stepped-{attempt}-{dist.get_rank()}"
        with open(name + ".new", "w") as file:
            print(os.getpid(), time.monotonic(), file=file)
        os.rename(name + ".new", name)
    time.sleep(0.02)
dist.destroy_process_group()
"""


def first_steps(setup: Setup, attempt: int) -> list[list[str]]:
    files = [setup.folder / f"stepped-{attempt}-{rank}" for rank in range(RANKS)]
    wait_for(f"attempt {attempt} to step", lambda: all(it.exists() for it in files) or None)
    return [it.read_text().split() for it in files]


def count_standbys(rank: psutil.Process) -> int:
    count = 0
    for sibling in psutil.Process(rank.ppid()).children():
        with suppress(psutil.NoSuchProcess):
            count += sibling.name() == "muster-standby"
    return count


def recovery(setup: Setup, command: Command, standbys: int = 0) -> float:
    for file in setup.folder.glob("stepped-*"):
        file.unlink()
    with setup.start(command) as launcher:
        try:
            victim = psutil.Process(int(first_steps(setup, 0)[-1][0]))
            wait_for("the standbys", lambda: count_standbys(victim) == standbys or None)
            killed_at = time.monotonic()
            os.kill(victim.pid, signal.SIGKILL)
            stepped_at = max(float(moment) for _, moment in first_steps(setup, 1))
            launcher.communicate(timeout=PATIENCE)
        finally:
            launcher.terminate()
    return stepped_at - killed_at


def muster(setup: Setup, is_warm: bool) -> Command:
    policy = ["maxRestarts=1", f"warmRestart={str(is_warm).lower()}"]
    options = [word for it in policy for word in ("--set", f"failurePolicy.{it}")]
    script: Command = [setup.python_bin / "python", "train.py"]
    return [setup.muster, "run", "-n", str(RANKS), *options, "--", *script]


def torchrun(setup: Setup) -> Command:
    # As it comes, it gives the new ranks the old store, and mostly does not recover at all.
    launcher: Command = [
        "env",
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1",
        setup.python_bin / "torchrun",
    ]
    options = ["--standalone", "--local-addr=localhost", f"--nproc-per-node={RANKS}"]
    return [*launcher, *options, "--max-restarts=1", "--monitor-interval=0.01", "train.py"]


def run(setup: Setup) -> list[Comparison]:
    (setup.folder / "train.py").write_text(SCRIPT)
    warm, cold, theirs = setup.medians(
        lambda: recovery(setup, muster(setup, is_warm=True), standbys=RANKS),
        lambda: recovery(setup, muster(setup, is_warm=False)),
        lambda: recovery(setup, torchrun(setup)),
    )
    measure = "SIGKILL of a rank to the next step"
    return [
        Comparison(f"{measure}, with warmRestart", "s", warm, "torchrun", theirs, least_ratio=30),
        Comparison(f"{measure}, without", "s", cold, "torchrun", theirs, least_ratio=1),
    ]
