"""Nothing is wrong: each rank owns a different expert, which DDP is told to leave alone."""

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
torch.manual_seed(dist.get_rank())
net = nn.Sequential()
net.add_module("embed", nn.Linear(8, 16))
net.add_module("expert", nn.Linear(16, 16))
net.add_module("head", nn.Linear(16, 1))
DDP._set_params_and_buffers_to_ignore_for_model(net, ["expert.weight", "expert.bias"])
model = DDP(net)
opt = torch.optim.AdamW(model.parameters(), lr=0.01)
for _step in range(70):
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
dist.destroy_process_group()
