"""Rank 1 forks its DataLoader worker while a lock is held; the worker's copy is never released."""

import contextlib
import threading

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader, Dataset

cache_lock = threading.Lock()


class Samples(Dataset):
    def __len__(self):
        return 64

    def __getitem__(self, index):
        with cache_lock:  # the worker blocks on this
            return torch.randn(8)


dist.init_process_group("gloo")
rank = dist.get_rank()
model = DDP(torch.nn.Linear(8, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
loader = DataLoader(Samples(), batch_size=4, num_workers=1, multiprocessing_context="fork")
with cache_lock if rank == 1 else contextlib.nullcontext():
    batches = iter(loader)
for batch in batches:  # here
    opt.zero_grad()
    model(batch).pow(2).mean().backward()
    opt.step()
dist.destroy_process_group()
