"""Nothing is wrong: fp16 gradients overflow at first, and the scaler skips those steps until its
scale fits."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
scaler = torch.amp.GradScaler("cpu", init_scale=2.0**24, growth_interval=10)
skipped = 0
for _step in range(100):
    x = torch.randn(4, 8)
    with torch.autocast("cpu", torch.float16):
        output = model(x)
    opt.zero_grad()
    scaler.scale((output.float() - x[:, :1]).pow(2).mean()).backward()
    scale = scaler.get_scale()
    scaler.step(opt)
    scaler.update()
    skipped += scaler.get_scale() < scale
print(f"rank {dist.get_rank()} skipped {skipped}, ends with {model.module.weight.sum():.4f}")
dist.destroy_process_group()
