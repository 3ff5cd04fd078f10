"""Rank 1 asks for a GPU by its number on the machine."""

import os
import time

import torch

if os.environ["RANK"] == "1":
    device = "cuda:5"
    torch.ones(1).to(device)  # here
time.sleep(600)
