"""The model of training.h. As a program, it follows a plan under Python's own DDP."""

from contextlib import nullcontext

import torch
import torch.distributed as dist
from torch.nn import functional


class PlannedModel(torch.nn.Module):
    def __init__(self, plan: dict) -> None:
        super().__init__()
        for entry in plan["parameters"]:
            parameter = torch.nn.Parameter(entry["value"].clone(), entry["trained"])
            self.register_parameter(entry["name"], parameter)
        for entry in plan["buffers"]:
            self.register_buffer(entry["name"], entry["value"].clone())

    def forward(self, images: torch.Tensor, uses_rare: torch.Tensor) -> torch.Tensor:
        """`uses_rare` is given for each sample, since a joined batch mixes those of all ranks."""
        features = functional.conv2d(images, self.filters, self.filter_bias).tanh().flatten(1)
        if list(self.buffers()):
            self.batches.add_(1)
            self.center.lerp_(features.detach().mean(0), 0.5)
            centered = (features - self.center).tanh()
            features = functional.batch_norm(
                centered, self.mean, self.variance, training=True, eps=0.1
            )
        features = functional.linear(features, self.hidden, self.frozen).tanh()
        outputs = functional.linear(features, self.head) * self.gain
        if uses_rare.any():
            outputs = outputs + functional.linear(features, self.rare) * uses_rare[:, None]
        return outputs


def train_under_ddp(plan: dict) -> dict[str, torch.Tensor]:
    model = PlannedModel(plan)
    ddp = torch.nn.parallel.DistributedDataParallel(
        model, broadcast_buffers=plan["broadcast_buffers"], find_unused_parameters=True
    )
    optimizer = torch.optim.SGD(model.parameters(), plan["learning_rate"])
    for step in plan["steps"]:
        optimizer.zero_grad()
        for batch in step:
            with nullcontext() if batch["syncs"] else ddp.no_sync():
                uses_rare = torch.full([len(batch["images"])], batch["uses_rare"])
                errors = ddp(batch["images"], uses_rare) - batch["targets"]
                (errors.square().sum() * batch["weight"]).backward()
        optimizer.step()
    return {f"{plan['name']}/{name}": value for name, value in model.state_dict().items()}


if __name__ == "__main__":
    dist.init_process_group("gloo")
    results = {}
    for plan in torch.load(f"plan-{dist.get_rank()}.pt"):
        results |= train_under_ddp(plan)
    torch.save(results, f"python-{dist.get_rank()}.pt")
    dist.barrier()
    dist.destroy_process_group()
