"""Hooks on DistributedDataParallel and on optimizers."""

from __future__ import annotations

import sys
from typing import Any

from .channels import Call
from .groups import gpu_of
from .probe import Probe
from .safety import Invocation, guarded, watch
from .stacks import frame_json
from .training import shape_of_model


def watch_models(probe: Probe, module: Any) -> None:
    def before(invocation: Invocation) -> Call | None:
        arguments = invocation.arguments()
        process_group = arguments.get("process_group") or module.dist.group.WORLD
        if process_group is None or arguments.get("device_mesh") is not None:
            return None
        group, model = probe.groups.adopt(process_group), arguments["module"]
        device = next((parameter.device for parameter in model.parameters()), None)
        channel = group.channel_for(device) if group else None
        if group is None or channel is None:
            return None
        if channel.backend == "nccl" and not channel.gpu:
            channel.gpu = gpu_of(device)
        shape = shape_of_model(model)
        call = probe.groups.begin_other(f"{group.name} DDP", "Setup", "DDP", group.ranks, "")
        where = {"channel": channel.id, "ordinal": call.number, "place": frame_json(call.place)}
        probe.training.model = {**shape, **where}
        probe.training.on_model(invocation.args[0], channel)
        probe.report()
        return call

    def after(invocation: Invocation, call: Call) -> None:
        probe.groups.end(call, None)
        if invocation.has_returned and probe.training.model:
            probe.training.model = {**probe.training.model, "built": True, "shapes": []}
            probe.report()

    watch(module.DistributedDataParallel, "__init__", "models", before, after)


def watch_optimizers(probe: Probe, module: Any) -> None:
    torch = sys.modules["torch"]

    @guarded("steps")
    def on_step(optimizer: Any) -> None:
        probe.training.on_step(optimizer)
        if not probe.is_awake and probe.training.steps > 1:
            probe.wake()

    def is_compiling() -> bool:
        """torch.compile traces this to a constant, and then has nothing of ours in its graph."""
        if hasattr(torch, "compiler") and hasattr(torch.compiler, "is_compiling"):
            return bool(torch.compiler.is_compiling())
        return "torch._dynamo" in sys.modules and bool(torch._utils.is_compiling())

    def hook(optimizer: Any, _args: Any, _kwargs: Any) -> None:
        if not is_compiling():
            on_step(optimizer)

    def on_new(invocation: Invocation) -> None:
        if not is_compiling():
            probe.training.on_optimizer(invocation.args[0])

    module.register_optimizer_step_post_hook(hook)
    watch(module.Optimizer, "__init__", "replicas", on_new)
