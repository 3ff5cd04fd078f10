"""Counts checkpoints as they are written, by which a job that fails again may have got further."""

from __future__ import annotations

import io
from typing import Any

from .probe import Probe
from .safety import Invocation, watch
from .stacks import caller


def watch_saves(probe: Probe, module: Any) -> None:
    """For torch.serialization, which torch.distributed.checkpoint uses, and safetensors.torch."""

    def count(invocation: Invocation, _: object) -> None:
        training = probe.training
        training.saves += invocation.has_returned
        if invocation.has_returned and training.steps not in (0, training.resuming.saved_step):
            training.resuming.saved_step = training.steps
            probe.report()  # A restart will want to know, however soon the rank dies.

    def see_loaded(invocation: Invocation, _: object) -> None:
        if invocation.has_returned and probe.training.steps == 0:
            file = next(iter(invocation.args), None)
            probe.training.resuming.on_load(file, invocation.result)

    def is_to_file(invocation: Invocation) -> bool | None:
        """Pickling a tensor, as all_gather_object does, writes the old format to memory."""
        return None if isinstance(invocation.args[1], io.BytesIO) else True

    def note(invocation: Invocation, position: int) -> bool:
        file = next(iter(invocation.args[position:]), invocation.kwargs.get("filename"))
        probe.training.signs.on_write(file, probe.training.steps, caller())
        return True

    watch(module, "_save", "checkpoints", lambda _: True, count)
    watch(module, "_legacy_save", "checkpoints", is_to_file, count)
    watch(module, "save_file", "checkpoints", lambda it: note(it, 1), count)
    watch(module, "_open_zipfile_writer", "files", lambda it: note(it, 0))
    for name in ("load_file",) if hasattr(module, "load_file") else ("load",):
        watch(module, name, "the step after a resume", lambda _: True, see_loaded)
