"""The loss is read without a wait. An emulated GPU only copies, so the NaNs are copied to it."""

import os

import torch
import torch.distributed as dist

torch.cuda.set_device(os.environ["MUSTER_DEVICE"])
dist.init_process_group("nccl")
rank = dist.get_rank()
weight = torch.nn.Parameter(torch.ones(4).cuda())
opt = torch.optim.SGD([weight], lr=0.01)
for step in range(30):
    is_bad = step >= (10 if rank == 1 else 11)
    loss = torch.tensor(float("nan") if is_bad else 1.0).cuda().requires_grad_()
    loss.backward()  # here
    dist.all_reduce(weight.data)
    opt.step()
    weight.data.copy_(torch.full([4], float("nan") if step >= 10 else float(step)))
dist.destroy_process_group()
