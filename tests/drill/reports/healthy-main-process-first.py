"""Nothing is wrong: the main process prepares the data for 12 s, then the others read its cache."""

import os
import time

import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader

accelerator = Accelerator(cpu=True)
with accelerator.main_process_first():
    if not os.path.exists("tokens.pt"):
        time.sleep(12)
        torch.save(torch.randn(128, 8), "tokens.pt")
    tokens = torch.load("tokens.pt")
model = torch.nn.Linear(8, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.01)
model, opt, loader = accelerator.prepare(model, opt, DataLoader(tokens, batch_size=4, shuffle=True))
for _epoch in range(3):
    for batch in loader:
        opt.zero_grad()
        accelerator.backward(model(batch).pow(2).mean())
        opt.step()
accelerator.save_state("state")
accelerator.end_training()
