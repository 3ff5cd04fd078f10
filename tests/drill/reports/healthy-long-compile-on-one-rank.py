"""Nothing is wrong: rank 1 has a cold cache and spends 13 s compiling, while rank 0 waits in its
first backward."""

import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP


def compiler(graph, inputs):
    until = time.monotonic() + (13 if dist.get_rank() == 1 else 0)
    while time.monotonic() < until:
        sum(range(20_000))
        time.sleep(0.002)
    return graph.forward


dist.init_process_group("gloo")
model = DDP(
    torch.compile(torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.GELU()), backend=compiler)
)
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for _step in range(40):
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
dist.destroy_process_group()
