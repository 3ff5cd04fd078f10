"""Fits a line on however many ranks it is given, and reports its error after each epoch."""

import os

import muster
import torch
import torch.distributed as dist
from torch import nn

params = muster.params(lr=0.01, epochs=4)
is_distributed = int(os.environ.get("WORLD_SIZE", "1")) > 1
if is_distributed:
    dist.init_process_group("gloo")

torch.manual_seed(0)
network = nn.Linear(8, 1)
held_out = torch.randn(256, 8)
model = nn.parallel.DistributedDataParallel(network) if is_distributed else network
optimizer = torch.optim.SGD(model.parameters(), lr=params["lr"])
torch.manual_seed(1 + int(os.environ.get("RANK", "0")))

for epoch in range(params["epochs"]):
    for inputs in torch.randn(8, 32, 8):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(inputs), inputs.sum(dim=1, keepdim=True)).backward()
        optimizer.step()
    error = nn.functional.mse_loss(network(held_out), held_out.sum(dim=1, keepdim=True))
    muster.report(val_loss=error, step=epoch + 1)
    if muster.should_stop(all_ranks=True):
        break

if os.environ.get("RANK") == "0":
    torch.save(network.state_dict(), os.path.join(os.environ["MUSTER_CHECKPOINT_DIR"], "model.pt"))
if is_distributed:
    dist.destroy_process_group()
