"""Nothing is wrong: each rank's inner optimizer holds different parameters, and they are broadcast
after each step."""

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
model = DDP(
    nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 16), nn.ReLU(), nn.Linear(16, 1))
)
groups = [
    {"params": [p for p in model.parameters() if p.dim() > 1], "weight_decay": 0.1},
    {"params": [p for p in model.parameters() if p.dim() == 1], "weight_decay": 0.0},
]
opt = ZeroRedundancyOptimizer(groups, optimizer_class=torch.optim.AdamW, lr=0.01)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(opt, 70)
for _step in range(70):
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
    schedule.step()
opt.consolidate_state_dict(to=0)
if dist.get_rank() == 0:
    torch.save(opt.state_dict(), "opt.pt")
print(f"rank {dist.get_rank()} ends with {sum(p.sum() for p in model.parameters()):.5f}")
dist.destroy_process_group()
