"""Nothing is wrong: two trials run at once, each on two ranks with a store of its own."""

import os
import sys
import time

import torch
import torch.distributed as dist
import torch.multiprocessing as mp


def work(trial, rank):
    time.sleep(2 if trial == rank else 0)
    dist.init_process_group("gloo", f"file://{os.getcwd()}/store{trial}", rank=rank, world_size=2)
    time.sleep(4 if trial != rank else 0)
    # In a variable: PyTorch 2.4 can deadlock if gloo frees a tensor while its group is destroyed.
    total = torch.ones(4 + trial)
    dist.all_reduce(total)
    dist.destroy_process_group()


fork = mp.get_context("fork")
workers = [fork.Process(target=work, args=divmod(index, 2)) for index in range(4)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
sys.exit(max(worker.exitcode for worker in workers))
