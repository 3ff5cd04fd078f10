"""Rank 1 builds an invalid option and argparse exits with status 2 while rank 0 waits to
connect."""

import argparse
import os

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
parser = argparse.ArgumentParser()
parser.add_argument("--shard", choices=["part0"])
args = parser.parse_args(["--shard", f"part{rank}"])  # here
dist.init_process_group("gloo")
dist.all_reduce(torch.ones(1))
dist.destroy_process_group()
