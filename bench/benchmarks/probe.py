"""What the probe adds to a step of DDP training, in CPU time, and that it changes no weight."""

import re
import statistics

from measuring import Comparison, Setup

STEPS = 3000
# A model so small that the probe's share is at its largest. Both ranks run on one core, where the
# time of gloo's threads is steady enough to show a difference of microseconds.
SCRIPT = f"""import hashlib, os, time
os.sched_setaffinity(0, {{min(os.sched_getaffinity(0))}})
import torch, torch.distributed as dist
dist.init_process_group("gloo")
torch.manual_seed(dist.get_rank())
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(-100, {STEPS}):
    if step == 0:
        began = time.process_time()
    optimizer.zero_grad()
    loss = model(torch.randn(4, 8)).pow(2).mean()
    loss.backward()
    optimizer.step()
    dist.all_reduce(loss.detach())
spent = time.process_time() - began
weights = b"".join(it.detach().numpy().tobytes() for it in model.parameters())
print("result", spent, hashlib.sha256(weights).hexdigest())
dist.destroy_process_group()
"""


def run(setup: Setup) -> list[Comparison]:
    (setup.folder / "train.py").write_text(SCRIPT)
    weights: set[str] = set()

    def microseconds(probe: str) -> float:
        options = ["-n", "2", "--set", f"probe={probe}"]
        output = setup.output(
            [setup.muster, "run", *options, "--", str(setup.python_bin / "python"), "train.py"]
        )
        results = re.findall(r"result (\S+) (\S+)", output)
        weights.update(digest for _, digest in results)
        return statistics.mean(float(seconds) for seconds, _ in results) / STEPS * 1e6

    on, off = setup.medians(lambda: microseconds("true"), lambda: microseconds("false"))
    if len(weights) != 1:
        raise RuntimeError(f"the final weights differ between runs: {weights}")
    return [
        Comparison("CPU of a step, with the same final weights", "µs", on, "no probe", off),
        Comparison("CPU that the probe adds to a step", "µs", on - off, limit=150),
    ]
