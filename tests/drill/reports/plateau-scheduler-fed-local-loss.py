"""ReduceLROnPlateau sees each rank's own validation loss, so rank 1 lowers its rate and the
others do not."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.001)
plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(opt, patience=1)
for epoch in range(10):
    for batch in torch.randn(20, 4, 8):
        opt.zero_grad()
        model(batch).pow(2).mean().backward()
        opt.step()
    val_loss = max(1 / (epoch + 1), 0.5 if rank == 1 else 0)  # rank 1's slice has noisy labels
    plateau.step(val_loss)  # here
print(f"rank {rank} ends at rate {opt.param_groups[0]['lr']:.1e}")
dist.destroy_process_group()
