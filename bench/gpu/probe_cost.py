"""What the probe adds to a step of DDP on NCCL."""

import re
import statistics
import sys
from functools import partial
from pathlib import Path

from gpu.machine import Machine
from gpu.report import Check, Result

# So small a model that the GPU waits for the host, where the probe's share is at its largest.
SCRIPT = """import sys, time, torch, torch.distributed as dist
steps = int(sys.argv[1])
device = torch.device("cuda", 0)
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
layers = [torch.nn.Linear(256, 256) for _ in range(4)]
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers).to(device))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
batch = torch.randn(64, 256).to(device)
for step in range(-steps // 10, steps):
    if step == 0:
        torch.cuda.synchronize()
        began = time.perf_counter()
    optimizer.zero_grad()
    loss = model(batch).pow(2).mean()
    loss.backward()
    optimizer.step()
    dist.all_reduce(loss.detach())
torch.cuda.synchronize()
print("microseconds", (time.perf_counter() - began) / steps * 1e6)
dist.destroy_process_group()
"""


def time_a_step(machine: Machine, script: Path, steps: int, probe: str) -> float:
    # One rank makes the same calls as several, and waits for no other's turn on the GPU.
    output, status = machine.run(1, [f"probe={probe}"], [sys.executable, script, str(steps)])
    # A probe that sees nothing would cost nothing.
    if probe == "true" and not status.get("step"):
        raise RuntimeError("the probe counted no step")
    if status.get("warnings"):
        raise RuntimeError("{reason}: {message}".format_map(status["warnings"][0]))
    return float(re.findall(r"microseconds (\S+)", output)[0])


def measure(machine: Machine, folder: Path) -> Result:
    script = folder / "steps.py"
    script.write_text(SCRIPT)
    rounds, steps = (1, 100) if machine.is_emulated else (3, 2000)
    samples = [
        [time_a_step(machine, script, steps, probe) for probe in ("true", "false")]
        for _ in range(rounds)
    ]
    on, off = map(statistics.median, zip(*samples, strict=True))
    return Result("ok", f"{on / off:.2f}x: a step takes {on:.0f} µs with it, {off:.0f} µs without")


def checks(machine: Machine, folder: Path) -> list[Check]:
    return [Check("probe/cost", partial(measure, machine, folder))]
