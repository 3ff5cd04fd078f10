"""What the probe adds to a step of DDP training, in CPU time, and that it changes no weight."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

from measuring import Command, Comparison, Setup

ROOT = Path(__file__).resolve().parents[2]

STEPS = 8000
# A model so small that the probe's share is at its largest.
SCRIPT = """import hashlib, sys, time, torch, torch.distributed as dist
steps = int(sys.argv[1])
torch.set_num_threads(1)
dist.init_process_group("gloo")
torch.manual_seed(dist.get_rank())
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(-100, steps):
    if step == 0:
        began = time.process_time()
    optimizer.zero_grad()
    loss = model(torch.randn(4, 8)).pow(2).mean()
    loss.backward()
    optimizer.step()
    dist.all_reduce(loss.detach())
spent = time.process_time() - began
weights = b"".join(it.detach().numpy().tobytes() for it in model.parameters())
print("result", spent / steps * 1e6, hashlib.sha256(weights).hexdigest())
dist.destroy_process_group()
time.sleep(0.5)  # gloo's thread aborts a Python that exits while it is still freeing the last call.
"""
# TraceML needs these edits to a plain loop.
TRACED = re.sub(
    r"(?s)    optimizer.zero_grad.*optimizer.step\(\)\n",
    lambda step: "    with traceml.trace_step(model):\n" + textwrap.indent(step[0], "    "),
    "import traceml_ai as traceml; traceml.init(mode='auto')\n" + SCRIPT,
)


def train(setup: Setup, probe: str, ranks: int, steps: int) -> list[tuple[str, str]]:
    """Each rank's microseconds of CPU a step, and the digest of its weights."""
    options = ["-n", str(ranks), "--set", f"probe={probe}"]
    command = [str(setup.python_bin / "python"), "train.py", str(steps)]
    output = setup.output([setup.muster, "run", *options, "--", *command])
    return re.findall(r"result (\S+) (\S+)", output)


def install_traceml(setup: Setup) -> Path:
    folder = setup.muster.parents[1] / "bench/traceml"
    if not (folder / "traceml_ai").exists():
        wanted: Command = ["--target", folder, "--requirement", ROOT / "requirements/traceml.txt"]
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *wanted], check=True)
    return folder


def with_traceml(setup: Setup, packages: Path) -> float:
    """In a network namespace that has only loopback. Its aggregator's own CPU is left out."""
    program: Command = [setup.python_bin / "python", packages / "bin/traceml"]
    alone = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    arguments = ["run", "traced.py", "--args", str(STEPS)]
    output = setup.output([*alone, "env", f"PYTHONPATH={packages}", *program, *arguments])
    return float(re.findall(r"result (\S+)", output)[0])


def run(setup: Setup) -> list[Comparison]:
    (setup.folder / "train.py").write_text(SCRIPT)
    digests = [digest for probe in ("true", "false") for _, digest in train(setup, probe, 2, 1000)]
    if len(digests) != 4 or len(set(digests)) != 1:
        raise RuntimeError(f"the final weights differ with the probe on and off: {digests}")
    # One rank makes the same calls as two. With two, gloo's threads spin for milliseconds.
    samplers = [
        lambda: float(train(setup, "true", 1, STEPS)[0][0]),
        lambda: float(train(setup, "false", 1, STEPS)[0][0]),
    ]
    if os.geteuid() == 0:
        (setup.folder / "traced.py").write_text(TRACED)
        packages = install_traceml(setup)
        samplers.append(lambda: with_traceml(setup, packages))
    else:
        print("TraceML is skipped: a network namespace needs root.", file=sys.stderr)
    on, off, *traced = setup.medians(*samplers)
    added = "CPU that the probe adds to a step"
    return [
        Comparison("CPU of a step, with the same final weights", "µs", on, "no probe", off),
        Comparison(added, "µs", on - off, limit=60),
        *(Comparison(added, "µs", on - off, "TraceML", it - off, least_ratio=3) for it in traced),
    ]
