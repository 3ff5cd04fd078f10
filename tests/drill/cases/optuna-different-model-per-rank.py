"""Every process runs its own search and draws its own layer width, so the models do not match."""

import optuna
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP


def objective(trial):
    width = trial.suggest_int("width", 4, 256)
    net = torch.nn.Sequential(torch.nn.Linear(8, width), torch.nn.Linear(width, 1))
    model = DDP(net)  # here
    loss = model(torch.randn(4, 8)).pow(2).mean()
    loss.backward()
    return loss.item()


dist.init_process_group("gloo")
rank = dist.get_rank()
sampler = optuna.samplers.RandomSampler(seed=42 + rank)
optuna.create_study(sampler=sampler).optimize(objective, n_trials=2)
dist.destroy_process_group()
