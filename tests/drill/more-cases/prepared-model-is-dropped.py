"""What `prepare` returns is not kept, so no gradient is shared."""

import torch
from accelerate import Accelerator

accelerator = Accelerator(cpu=True)
model = torch.nn.Linear(8, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.01)
accelerator.prepare(model)  # here
for _step in range(40):
    opt.zero_grad()
    accelerator.backward(model(torch.randn(4, 8)).pow(2).mean())
    opt.step()
accelerator.end_training()
