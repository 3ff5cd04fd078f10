"""The only rank stops stepping for longer than stallTimeout, and is left alone."""

import time

import torch

model = torch.nn.Linear(8, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(20):
    if step == 10:
        time.sleep(7)  # here
    opt.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    opt.step()
