"""Puts the hooks into PyTorch as the script imports it. Each part can fail by itself."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Callable

from . import blocker_hooks, sign_hooks, timers
from .call_wrappers import wrap_calls
from .compiling import expect_tracing
from .debugger import watch_debugger
from .graph_hooks import watch_graphs
from .groups import has_hooks
from .launcher_hooks import watch_accelerate, watch_accelerate_launch, watch_deepspeed_launch
from .lightning_hooks import CONNECTORS, watch_logged_metrics
from .loader_workers import watch_loader_workers
from .probe import Probe
from .safety import guarded, own_code
from .save_hooks import watch_saves
from .spawn_hooks import watch_elastic_ranks, watch_ray_ranks, watch_spawning
from .tracker_hooks import TRACKERS
from .training_hooks import watch_deepspeed, watch_fetchers, watch_models, watch_optimizers
from .wait_hooks import watch_waits
from .world_hooks import watch_worlds

if TYPE_CHECKING:
    from .import_hook import Patch


def patches_of(probe: Probe) -> dict[str, Patch]:
    """By module. starter.py lists their packages."""

    def on_c10d(module: Any) -> None:
        guarded("init_process_group")(watch_worlds)(probe, module)
        on_groups(module)
        guarded(blocker_hooks.SUBJECT)(blocker_hooks.watch_stores)(probe, module)

    @guarded("collectives")
    def on_groups(module: Any) -> None:
        # Not before it is needed, for a quick start; not later, while the script's threads run.
        from . import handlers  # noqa: F401

        if not has_hooks():
            wrap_calls(probe, module)
        watch_waits(probe, module)

    @guarded("torch.compile")
    def on_dynamo(module: Any) -> None:
        expect_tracing()
        for code in own_code():
            module.skip_code(code)

    def each(subject: str, *watchers: Callable[[Probe, Any], None]) -> Patch:
        return lambda module: [guarded(subject)(it)(probe, module) for it in watchers]

    patches: dict[str, Patch] = {
        "torch.autograd": each("losses", timers.time_backward),
        "torch.utils.data.dataloader": each("data", sign_hooks.watch_loaders, timers.time_loaders),
        "torch.utils.data.distributed": each("data", sign_hooks.watch_samplers),
        "torch.distributed.fsdp._fully_shard._fsdp_state": each("data", sign_hooks.watch_fsdp),
        "torch.distributed.distributed_c10d": on_c10d,
        "torch.nn.parallel.distributed": each("models", watch_models, timers.time_ddp),
        "torch.optim.optimizer": each(
            "steps", watch_optimizers, sign_hooks.watch_open, timers.time_optimizers
        ),
        "torch.cuda.graphs": each("CUDA graphs", watch_graphs),
        "deepspeed.runtime.engine": each("steps", watch_deepspeed),
        "torch.multiprocessing.spawn": each("mp.spawn", watch_spawning),
        "torch.distributed.elastic.multiprocessing.api": each("mp.spawn", watch_elastic_ranks),
        "ray.train.v2._internal.util": each("Ray Train", watch_ray_ranks),
        "fcntl": each(blocker_hooks.SUBJECT, blocker_hooks.watch_file_locks),
        "multiprocessing.queues": each(blocker_hooks.SUBJECT, blocker_hooks.watch_queues),
        "multiprocessing.process": each(blocker_hooks.SUBJECT, blocker_hooks.watch_children),
        "torch.serialization": each("checkpoints", watch_saves, timers.time_checkpoints),
        "safetensors.torch": each("checkpoints", watch_saves, timers.time_checkpoints),
        "torch.distributed.checkpoint.state_dict_saver": each(
            "checkpoints", timers.time_checkpoints
        ),
        "torch.nn.modules.module": each("the profile", timers.time_evaluation),
        "torch.utils.data._utils.fetch": each("the profile", watch_fetchers),
        "torch.utils.data._utils.signal_handling": guarded("data")(watch_loader_workers),
        "pdb": guarded("breakpoints")(watch_debugger),
        "torch._dynamo.eval_frame": on_dynamo,
        "accelerate.state": each("accelerate", watch_accelerate),
        "accelerate.commands.launch": guarded("accelerate launch")(watch_accelerate_launch),
        "deepspeed.launcher.runner": guarded("deepspeed")(watch_deepspeed_launch),
        **dict.fromkeys(CONNECTORS, guarded("Lightning's metrics")(watch_logged_metrics)),
        **{name: guarded("logged metrics")(patch) for name, patch in TRACKERS.items()},
    }
    if "fcntl" in sys.modules:  # A .pth file may have imported it.
        patches.pop("fcntl")(sys.modules["fcntl"])
    return patches
