"""A rank of `muster doctor`. It reports on Python and PyTorch, then adds up a number."""

import json
import os
import platform
import socket
import sys
import time

OLDEST_PYTHON = (3, 8)
OLDEST_TORCH = (2, 4)
# Before it, PyTorch keeps no record of gloo's collectives.
RECORDING_TORCH = (2, 8)


def report(check: str, health: str, what: str, fix: str = "") -> None:
    finding = dict(check=check, health=health, what=what, fix=fix, nodes=[socket.gethostname()])
    print("muster-finding " + json.dumps(finding), flush=True)
    if health == "failed":
        sys.exit(1)


def check_python() -> None:
    what = " at ".join([platform.python_version(), sys.executable])
    if sys.version_info[:2] < OLDEST_PYTHON:
        report("Python", "failed", what, "use Python 3.8 or later, as through `setup`")
    report("Python", "ok", what)


def check_torch() -> None:
    install = "`" + sys.executable + " -m pip install --upgrade torch`"
    try:
        import torch.distributed
    except Exception as error:
        fix = "activate your environment, here or in `setup`; or run " + install
        report("PyTorch", "failed", "import torch: " + repr(error), fix)
    what = str(torch.__version__)
    version = tuple(int(part) for part in what.split(".")[:2])
    if not torch.distributed.is_available():
        report("PyTorch", "failed", what + " has no torch.distributed", "run " + install)
    if os.environ["MUSTER_DEVICE"] != "cpu" and not torch.cuda.is_available():
        cause = "CUDA " + torch.version.cuda if torch.version.cuda else "no CUDA"
        fix = "install a build for a CUDA no newer than nvidia-smi shows; or use --gpus-per-rank 0"
        report("PyTorch", "failed", what + ", with " + cause + ", cannot use the GPUs", fix)
    if version < OLDEST_TORCH:
        report("PyTorch", "warning", what + " is older than muster has met, 2.4", "run " + install)
    elif version < RECORDING_TORCH:
        what += "; some mismatched collectives are named only from 2.8"
        report("PyTorch", "ok", what)
    else:
        report("PyTorch", "ok", what)


def check_all_reduce() -> None:
    import torch
    import torch.distributed as dist

    started = time.monotonic()
    device, backend = torch.device(os.environ["MUSTER_DEVICE"]), os.environ["MUSTER_DIST_BACKEND"]
    if device.type == "cuda":
        torch.cuda.set_device(device)
    dist.init_process_group(backend)
    rank, size = dist.get_rank(), dist.get_world_size()
    numbers = torch.full((1024,), rank + 1, dtype=torch.int64).to(device)
    dist.all_reduce(numbers)
    if not bool((numbers.cpu() == size * (size + 1) // 2).all()):
        fix = "try NCCL_P2P_DISABLE=1; if that mends it, turn off PCIe ACS and the IOMMU"
        report("all-reduce", "failed", "the sum over " + backend + " is wrong", fix)
    dist.destroy_process_group()
    if rank == 0:
        seconds = str(round(time.monotonic() - started, 2))
        report(
            "all-reduce", "ok", " ".join(["over", backend, "on", device.type, "in", seconds, "s"])
        )


check_python()
check_torch()
check_all_reduce()
