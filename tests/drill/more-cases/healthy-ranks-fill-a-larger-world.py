"""Nothing is wrong: each rank starts a second, slow one, to make a world of four."""

import os
import subprocess
import sys
import time

import torch.distributed as dist

number = int(os.environ["RANK"])
if len(sys.argv) == 1:
    twin = subprocess.Popen([sys.executable, __file__, "twin"])
else:
    time.sleep(3)
    number += 2
dist.init_process_group("gloo", rank=number, world_size=4)
dist.barrier()
dist.destroy_process_group()
if len(sys.argv) == 1:
    twin.wait()
