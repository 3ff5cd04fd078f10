"""The middle stage makes more point-to-point calls than the ends, on the group that also
reduces."""

import os

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
inbox, outbox = torch.empty(4, device=device), torch.ones(4).to(device)
dist.barrier()
for _step in range(4):
    if rank > 0:
        for work in dist.batch_isend_irecv([dist.P2POp(dist.irecv, inbox, rank - 1)]):
            work.wait()
    if rank < world - 1:
        for work in dist.batch_isend_irecv([dist.P2POp(dist.isend, outbox, rank + 1)]):
            work.wait()
    torch.cuda._sleep(3 * 10**9 if rank == 0 else 0)
    dist.all_reduce(outbox)
    outbox.cpu()
dist.destroy_process_group()
