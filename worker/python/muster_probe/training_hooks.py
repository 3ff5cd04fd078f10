"""Hooks on DistributedDataParallel and on optimizers."""

from __future__ import annotations

import sys
from threading import get_ident
from typing import Any

from . import compiling
from .call_wrappers import wrap_backward
from .channels import Call, CounterChannel, GroupChannel
from .compiling import is_compiling
from .groups import has_hooks
from .probe import Probe
from .safety import Invocation, note_error, watch
from .signal_hooks import keep_handlers_out_of_backward
from .stacks import frame_json
from .threads import start_thread
from .training import shape_of_model


def watch_models(probe: Probe, module: Any) -> None:
    def before(invocation: Invocation) -> tuple[Call, GroupChannel] | None:
        arguments = invocation.arguments()
        process_group = arguments.get("process_group") or module.dist.group.WORLD
        if process_group is None or arguments.get("device_mesh") is not None:
            return None
        group, model = probe.groups.find(process_group), arguments["module"]
        device = next((parameter.device for parameter in model.parameters()), None)
        channel = group.channel_for(device) if group else None
        if group is None or channel is None or device is None:
            return None
        if channel.backend == "nccl" and device.index is not None:
            probe.groups.use_gpu(channel, device.index)
            probe.gpu.device = device.index
            if isinstance(channel, CounterChannel):
                wrap_backward(probe, channel)
        if device.type == "cpu" and has_hooks():
            keep_handlers_out_of_backward()
        shape = shape_of_model(model)
        call = probe.calls.begin_setup(f"{group.name} DDP", "DDP", group.ranks)
        where = {"channel": channel.id, "ordinal": call.number, "place": frame_json(call.place)}
        probe.training.model = {**shape, **where}
        probe.training.on_model(invocation.args[0], model, channel, call.place)
        probe.report()
        return call, channel

    def after(invocation: Invocation, state: tuple[Call, GroupChannel]) -> None:
        call, channel = state
        probe.calls.end(call)
        if invocation.has_returned and probe.training.model:
            channel.catch_up()
            if channel.is_recorded is None and channel.entered > 0:
                probe.groups.check_recorder(channel, probe.groups.began_at_ns)
            probe.training.model = {**probe.training.model, "built": True, "shapes": []}
            probe.report()

    def after_buffers(_: Invocation, _state: object) -> None:
        probe.gpu.mark(True)

    wrapper = module.DistributedDataParallel
    watch(wrapper, "__init__", "models", before, after)
    # Ranks that are early wait here, and not in backward, if the model has buffers.
    if has_hooks():
        watch(
            wrapper,
            "_distributed_broadcast_coalesced",
            "the GPU",
            lambda _: probe.gpu.device,
            after_buffers,
        )


def watch_fetchers(probe: Probe, module: Any) -> None:
    def sample_worker(_: Invocation) -> None:
        worker = sys.modules["torch.utils.data"].get_worker_info()
        note, thread = probe.parents_worker_note, get_ident()
        if note and worker is not None and worker.id == 0:
            probe.parents_worker_note = None
            start_thread(lambda: note.watch(thread))

    watch(module._BaseDatasetFetcher, "__init__", "the profile", sample_worker)


def watch_deepspeed(probe: Probe, module: Any) -> None:
    """ZeRO steps one optimizer once for each group, or part of a group, of its parameters."""

    def before(_: Invocation) -> bool:
        probe.training.parts_of_step = 0
        return True

    def after(_: Invocation, _state: bool) -> None:
        probe.training.parts_of_step = None

    watch(module.DeepSpeedEngine, "_take_model_step", "steps", before, after)


def watch_optimizers(probe: Probe, module: Any) -> None:
    def on_step(optimizer: Any, _args: Any, _kwargs: Any) -> None:
        if compiling.is_traced():
            return
        try:
            probe.training.on_step(optimizer)
            if probe.gpu.device is not None:
                probe.gpu.mark(False, -1, probe.training.steps)
            if not probe.is_awake and probe.training.steps > 1:
                probe.wake()
        except Exception as error:
            note_error("steps", error)

    def on_new(invocation: Invocation) -> None:
        if not is_compiling():
            probe.training.on_optimizer(invocation.args[0])

    module.register_optimizer_step_post_hook(on_step)
    watch(module.Optimizer, "__init__", "replicas", on_new)
    watch(
        module.Optimizer,
        "load_state_dict",
        "the step after a resume",
        lambda _: probe.training.resuming.on_optimizer_state(),
    )
