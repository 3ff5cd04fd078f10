"""Nothing is wrong: each rank holds a file lock for a while, and then tells the next by a store."""

import time

import torch.distributed as dist
from filelock import FileLock

dist.init_process_group("gloo")
rank = dist.get_rank()
board = dist.FileStore("board", 2)
with FileLock("cache.lock"):
    time.sleep(3)
    board.set(f"done/{rank}", "yes")
assert board.get(f"done/{1 - rank}") == b"yes"
dist.barrier()
dist.destroy_process_group()
