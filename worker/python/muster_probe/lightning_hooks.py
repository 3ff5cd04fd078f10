"""Reports what a Lightning module has logged, after each epoch of training or validation."""

from __future__ import annotations

from typing import Any

from .own_package import metric_sender
from .safety import Invocation, watch

CONNECTORS = [
    f"{package}.trainer.connectors.logger_connector.logger_connector"
    for package in ("lightning.pytorch", "pytorch_lightning")
]
_SUFFIXES = r"(_step|_epoch)?(/dataloader_idx_\d+)?$"


def watch_logged_metrics(module: Any) -> None:
    import re

    send = metric_sender()

    def report(invocation: Invocation, _: object) -> None:
        connector = invocation.args[0]
        trainer = connector.trainer
        if not invocation.has_returned or not trainer.is_global_zero:
            return
        # The public property computes them, which with sync_dist is a collective call. This also
        # holds old values of other loops, which are no news.
        logged = connector._callback_metrics
        own = {it.meta.name for it in trainer._results.values() if not it.has_reset}
        numbers = {
            name: float(value.detach())
            for name, value in logged.items()
            if value.numel() == 1 and own & {name, re.sub(_SUFFIXES, "", name)}
        }
        if numbers and not trainer.sanity_checking:
            point = {"epoch": trainer.current_epoch, "step": trainer.global_step}
            send(numbers, None, "Lightning", point, trainer.global_step)

    watch(module._LoggerConnector, "on_epoch_end", "Lightning's metrics", lambda _: True, report)
