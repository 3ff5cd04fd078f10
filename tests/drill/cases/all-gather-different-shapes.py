"""Rank 2 has a shorter last batch, so the ranks gather predictions of different sizes."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
model = torch.nn.Linear(8, 1)
with torch.no_grad():
    predictions = model(torch.randn(3 if rank == 2 else 4, 8))
gathered = [torch.zeros_like(predictions) for _ in range(dist.get_world_size())]
dist.all_gather(gathered, predictions)  # here
print(rank, torch.cat(gathered).shape)
dist.barrier()
dist.destroy_process_group()
