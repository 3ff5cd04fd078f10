"""Nothing is wrong: rank 0 serves weights to whoever sends a gradient, and workers leave when their
share is done."""

import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
weights, gradient = torch.zeros(8, requires_grad=True), torch.zeros(8)
shares = {1: 10, 2: 40}
if rank == 0:
    opt = torch.optim.SGD([weights], lr=0.05)
    for _ in range(sum(shares.values())):
        worker = dist.recv(gradient)
        weights.grad = gradient.clone()
        opt.step()
        dist.send(weights.detach(), worker)
else:
    for _step in range(shares[rank]):
        x = torch.randn(16, 8)
        time.sleep(0.15)
        (gradient,) = torch.autograd.grad((x @ weights - x[:, 0]).pow(2).mean(), weights)
        dist.send(gradient, 0)
        dist.recv(weights.data, 0)
dist.destroy_process_group()
