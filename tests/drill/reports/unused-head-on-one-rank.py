"""One of rank 1's batches has no boxes, so the box head gets no gradient there and DDP's bucket
is never sent."""

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk, self.classes, self.boxes = nn.Linear(8, 8), nn.Linear(8, 3), nn.Linear(8, 4)

    def forward(self, images, targets):
        features = self.trunk(images)
        loss = self.classes(features).pow(2).mean()
        if len(targets):
            loss = loss + (self.boxes(features) - targets).abs().mean()
        return loss


dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(Detector())
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(12):
    targets = torch.rand(0 if (rank, step) == (1, 5) else 4, 4)
    opt.zero_grad()
    loss = model(torch.randn(4, 8), targets)  # here
    loss.backward()
    opt.step()
dist.destroy_process_group()
