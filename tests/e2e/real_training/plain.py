"""DDP, FSDP2 with tensor parallelism, or DeepSpeed's ZeRO."""

import sys

import torch
import torch.distributed as dist
from tiny_gpt import Gpt, note, texts
from torch.utils.data import DataLoader, DistributedSampler

way = sys.argv[1]
dist.init_process_group("gloo")
torch.manual_seed(0)
model, data = Gpt(), texts()
part, parts = dist.get_rank(), dist.get_world_size()
if way == "ddp":
    model = torch.nn.parallel.DistributedDataParallel(model)
elif way == "fsdp-tp":
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.tensor import parallel

    mesh = dist.init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
    for block in model.blocks:
        plan = {"up": parallel.ColwiseParallel(), "down": parallel.RowwiseParallel()}
        parallel.parallelize_module(block, mesh["tp"], plan)
        fully_shard(block, mesh=mesh["dp"])
    fully_shard(model, mesh=mesh["dp"])
    part, parts = mesh["dp"].get_local_rank(), 2
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
if way.startswith("zero"):
    import deepspeed

    deepspeed.ops.__compatible_ops__.clear()  # Or it compiles one for minutes.
    config = {"train_micro_batch_size_per_gpu": 8, "zero_optimization": {"stage": int(way[-1])}}
    model, *_ = deepspeed.initialize(model=model, optimizer=optimizer, config=config)


class Buckets(DistributedSampler):
    def __len__(self):
        torch.rand(1)  # as one that shuffles to count its batches does
        return super().__len__()


sampler = Buckets(data, parts, part)
for epoch in range(3):
    sampler.set_epoch(epoch)
    for text in DataLoader(data, 8, sampler=sampler):
        loss = model(text)
        if way.startswith("zero"):
            model.backward(loss)
            model.step()
        else:
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        note(loss.detach())
dist.destroy_process_group()
