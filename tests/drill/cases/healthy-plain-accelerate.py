"""Nothing is wrong: an ordinary accelerate training loop on CPU."""

import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader

accelerator = Accelerator(cpu=True)
model = torch.nn.Linear(8, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.01)
loader = DataLoader(torch.randn(64, 8), batch_size=4)
model, opt, loader = accelerator.prepare(model, opt, loader)
for batch in loader:
    opt.zero_grad()
    loss = model(batch).pow(2).mean()
    accelerator.backward(loss)
    opt.step()
accelerator.print(accelerator.distributed_type, accelerator.gather(loss.detach()))
accelerator.wait_for_everyone()
accelerator.end_training()
