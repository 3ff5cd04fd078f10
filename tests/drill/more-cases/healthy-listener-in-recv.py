"""Nothing is wrong: a thread waits for a message while the ranks work, past stallTimeout."""

import threading
import time
from datetime import timedelta

import torch
import torch.distributed as dist

dist.init_process_group("gloo", timeout=timedelta(minutes=1))
if dist.get_rank() == 1:
    listener = threading.Thread(target=dist.recv, args=(torch.ones(1), 0))
    listener.start()
time.sleep(12)
if dist.get_rank() == 0:
    dist.send(torch.ones(1), 1)
else:
    listener.join()
dist.destroy_process_group()
