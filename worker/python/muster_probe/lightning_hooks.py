"""Reports what a Lightning module has logged, after each epoch of training or validation."""

from __future__ import annotations

import os
from typing import Any

from .own_package import FOLDER
from .safety import Invocation, watch

CONNECTORS = [
    f"{package}.trainer.connectors.logger_connector.logger_connector"
    for package in ("lightning.pytorch", "pytorch_lightning")
]


def watch_logged_metrics(module: Any) -> None:
    import runpy

    # Not imported by name, since the script may have a `muster` of its own.
    send = runpy.run_path(os.path.join(FOLDER, "_rank.py"))["send"]
    reported: dict[str, Any] = {}

    def report(invocation: Invocation, _: object) -> None:
        connector = invocation.args[0]
        trainer = connector.trainer
        if not invocation.has_returned or not trainer.is_global_zero:
            return
        # The public property computes them, which with sync_dist is a collective call.
        logged = connector._callback_metrics
        # Lightning keeps old values there, and makes a new tensor for each new one.
        fresh = {name: it for name, it in logged.items() if reported.get(name) is not it}
        reported.update(fresh)
        numbers = {name: float(it.detach()) for name, it in fresh.items() if it.numel() == 1}
        if numbers and not trainer.sanity_checking:
            send(numbers, None, "Lightning")

    watch(module._LoggerConnector, "on_epoch_end", "Lightning's metrics", lambda _: True, report)
