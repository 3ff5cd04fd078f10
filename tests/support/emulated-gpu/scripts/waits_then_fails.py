"""Says whether the host spun while it waited for a kernel, then meets an injected error twice."""

import ctypes
import resource

import torch


def pauses():
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


tensor = torch.tensor([1]).cuda()
torch.cuda.synchronize()
before = pauses()
torch.cuda._sleep(500_000_000)
torch.cuda.synchronize()
print("spun" if pauses() - before < 10 else "slept")

ctypes.CDLL(None).emulated_gpu_inject(b"ecc")
for call in (tensor.item, tensor.relu):
    try:
        call()
    except RuntimeError as error:
        print(str(error).splitlines()[0])
