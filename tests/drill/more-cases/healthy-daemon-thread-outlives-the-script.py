"""A thread that has made calls sleeps on, and no group is destroyed."""

import threading
import time

import torch
import torch.distributed as dist


def beat():
    dist.all_reduce(torch.ones(1), group=side)
    dist.all_reduce(torch.ones(1))
    done.set()
    time.sleep(1000)


dist.init_process_group("gloo")
side, done = dist.new_group(), threading.Event()
threading.Thread(target=beat, daemon=True).start()
done.wait()
dist.barrier()
time.sleep(0.5)
