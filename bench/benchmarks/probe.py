"""What the probe adds to a step of DDP training, in CPU time, and that it changes no weight."""

import re

from measuring import Comparison, Setup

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
"""


def train(setup: Setup, probe: str, ranks: int, steps: int) -> list[tuple[str, str]]:
    """Each rank's microseconds of CPU a step, and the digest of its weights."""
    options = ["-n", str(ranks), "--set", f"probe={probe}"]
    command = [str(setup.python_bin / "python"), "train.py", str(steps)]
    output = setup.output([setup.muster, "run", *options, "--", *command])
    return re.findall(r"result (\S+) (\S+)", output)


def run(setup: Setup) -> list[Comparison]:
    (setup.folder / "train.py").write_text(SCRIPT)
    digests = [digest for probe in ("true", "false") for _, digest in train(setup, probe, 2, 1000)]
    if len(digests) != 4 or len(set(digests)) != 1:
        raise RuntimeError(f"the final weights differ with the probe on and off: {digests}")
    # One rank makes the same calls as two. With two, gloo's threads spin for milliseconds.
    on, off = setup.medians(
        lambda: float(train(setup, "true", 1, 8000)[0][0]),
        lambda: float(train(setup, "false", 1, 8000)[0][0]),
    )
    return [
        Comparison("CPU of a step, with the same final weights", "µs", on, "no probe", off),
        Comparison("CPU that the probe adds to a step", "µs", on - off, limit=150),
    ]
