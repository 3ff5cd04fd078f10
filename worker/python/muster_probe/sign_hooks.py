"""Hooks on data loaders, on FSDP's forward, and on writers of files."""

from __future__ import annotations

import builtins
import io
import sys
from typing import Any

from .compiling import is_compiling
from .probe import Probe
from .safety import Invocation, watch
from .stacks import is_own, own_place

# These open what their caller names.
_SAVERS = (
    *("/numpy/lib/", "/pandas/io/", "/joblib/numpy_pickle", "/torch/serialization.py"),
    *("/pathlib", "/gzip.py", "/zipfile"),
)


def watch_loaders(probe: Probe, module: Any) -> None:
    def after(call: Invocation, _: bool) -> None:
        if call.has_returned:
            probe.training.signs.data.on_batch(call.args[0], call.result, probe.training.steps)

    watch(module._BaseDataLoaderIter, "_next_index", "data", lambda _: True, after)


def watch_samplers(probe: Probe, module: Any) -> None:
    watch(
        module.DistributedSampler,
        "__init__",
        "data",
        lambda _: probe.training.signs.data.on_sampler(),
    )


def watch_fsdp(probe: Probe, module: Any) -> None:
    def is_sharded(state: Any) -> bool:
        groups = getattr(state, "_fsdp_param_groups", None)
        groups = [state._fsdp_param_group] if groups is None else groups
        return any(it is not None and it.mesh_info.mesh.size() > 1 for it in groups)

    def before(call: Invocation) -> None:
        context, data = call.args[0]._state_ctx, probe.training.signs.data
        if is_compiling() or context.iter_forward_root is not None:
            return
        if data.wants_inputs() and any(map(is_sharded, context.all_states)):
            data.on_inputs("", call.args[2:])
        probe.training.clock.begin_forward()

    watch(module.FSDPState, "_root_pre_forward", "data", before)


def watch_open(probe: Probe, _module: Any) -> None:
    """A library that has all ranks write one file, as a cache does, means to."""

    def before(call: Invocation) -> None:
        mode = call.args[1] if len(call.args) > 1 else call.kwargs.get("mode")
        if not isinstance(mode, str) or "w" not in mode or not call.args:
            return
        frame: Any = sys._getframe(3)
        while frame is not None and any(it in frame.f_code.co_filename for it in _SAVERS):
            frame = frame.f_back
        if frame is not None and is_own(frame.f_code.co_filename):
            probe.training.signs.on_write(call.args[0], probe.training.steps, own_place(frame))

    if builtins.open is io.open:
        watch(builtins, "open", "files", before)
        vars(io)["open"] = builtins.open
