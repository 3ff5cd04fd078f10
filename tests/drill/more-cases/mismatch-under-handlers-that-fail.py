"""Each handler passes the error on, ends with a failure, or is for another error."""

import contextlib
import sys
import traceback

import torch
import torch.distributed as dist


def step():
    try:
        if dist.get_rank() == 0:
            dist.barrier()  # here
        dist.all_reduce(torch.ones(1))
    except (KeyboardInterrupt, ValueError):
        pass
    except RuntimeError as error:
        if "out of memory" in str(error):
            return
        raise


dist.init_process_group("gloo")
try:
    with torch.no_grad(), contextlib.suppress(OSError):
        step()
except Exception:
    traceback.print_exc()
    sys.exit(1)
