"""Hooks on DistributedDataParallel and on optimizers."""

from __future__ import annotations

import sys
from typing import Any

from .channels import Call
from .groups import gpu_of
from .probe import Probe
from .safety import Function, guarded, replace
from .stacks import frame_json
from .training import shape_of_model
from .world_hooks import named_arguments


def watch_models(probe: Probe, module: Any) -> None:
    @guarded("models")
    def before(original: Function, args: Any, kwargs: Any) -> Call | None:
        arguments = named_arguments(original, args, kwargs)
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
        probe.training.on_model(args[0], channel)
        probe.report()
        return call

    @guarded("models")
    def after(call: Call | None, is_built: bool) -> None:
        if call is not None and probe.training.model:
            probe.groups.end(call, None)
            if is_built:
                probe.training.model = {**probe.training.model, "built": True, "shapes": []}
                probe.report()

    def make(original: Function) -> Function:
        def construct(*args: Any, **kwargs: Any) -> None:
            call, is_built = before(original, args, kwargs), False
            try:
                original(*args, **kwargs)
                is_built = True
            finally:
                after(call, is_built)

        return construct

    replace(module.DistributedDataParallel, "__init__", make)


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

    def make(original: Function) -> Function:
        def construct(self: Any, *args: Any, **kwargs: Any) -> None:
            original(self, *args, **kwargs)
            if not is_compiling():
                guarded("replicas")(probe.training.on_optimizer)(self)

        return construct

    module.register_optimizer_step_post_hook(hook)
    replace(module.Optimizer, "__init__", make)
