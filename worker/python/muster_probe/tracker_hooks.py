"""Reports what a script logs through Trainer, Accelerate, TensorBoard, W&B or MLflow."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Mapping
from typing import Any, Callable, Iterator, NamedTuple

from .own_package import metric_sender
from .safety import Invocation, guarded, watch

MOST_NAMES = 4096
# Lightning's placeholder, a count that Trainer's own callbacks remove, and MLflow's monitor.
_NO_METRICS = ("hp_metric", "total_flos", "system/")


class Entry(NamedTuple):
    values: Mapping[str, Any]
    step: Any
    # One that the library counts by itself may begin anew in a job that has resumed.
    is_scripts_step: bool = True


Reader = Callable[..., Iterator[Entry]]  # It has the parameters of the method that it reads.


def _numbers(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    """Images, tables and texts are passed over. W&B joins the names of nested values with dots."""
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _numbers(value, f"{prefix}{name}.")
        # The value of a DTensor may take a collective call.
        elif hasattr(value, "__float__") and not hasattr(value, "placements"):
            try:
                number = float(value.detach() if hasattr(value, "detach") else value)
            except (TypeError, ValueError, RuntimeError):
                continue
            yield f"{prefix}{name}", number


class _Trackers:
    def __init__(self) -> None:
        self._send = metric_sender()
        self._thread = threading.local()
        # A script may log one name through two libraries, and it is to count once.
        self._owners: dict[str, str] = {}

    def _report(self, library: str, entry: Entry) -> None:
        if len(self._owners) > MOST_NAMES:
            self._owners.popitem()
        numbers = {
            name: number
            for name, number in _numbers(entry.values)
            if not name.startswith(_NO_METRICS)
            and self._owners.setdefault(name, library) == library
        }
        step = None
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            step = int(entry.step)
        point = {"step": step} if step is not None and entry.is_scripts_step else None
        if numbers:
            self._send(numbers, None, "Library", point, step)

    def watch(self, library: str, owner: Any, name: str, read: Reader) -> None:
        subject = f"{library}'s metrics"

        @guarded(subject)
        def report(call: Invocation) -> None:
            for entry in read(*call.args, **call.kwargs):
                self._report(library, entry)

        def enter(call: Invocation) -> bool | None:
            # Trainer and Accelerate pass their values on to the others.
            if getattr(self._thread, "is_logging", False):
                return None
            report(call)
            self._thread.is_logging = True
            return True

        watch(owner, name, subject, enter, lambda *_: setattr(self._thread, "is_logging", False))


_trackers = functools.lru_cache(None)(_Trackers)


def watch_trainer(module: Any) -> None:
    def read(_: Any, args: Any, state: Any, control: Any, logs: Any, **__: Any) -> Iterator[Entry]:
        if state.is_world_process_zero:
            yield Entry(logs, state.global_step)

    _trackers().watch("Trainer", module.CallbackHandler, "on_log", read)


def watch_accelerator(module: Any) -> None:
    def read(self: Any, values: Any, step: Any = None, *_: Any, **__: Any) -> Iterator[Entry]:
        if self.is_main_process:
            yield Entry(values, step)

    _trackers().watch("Accelerate", module.Accelerator, "log", read)


def watch_summary_writer(module: Any) -> None:
    def read_one(
        self: Any, tag: str, scalar_value: Any, global_step: Any = None, *_: Any, **__: Any
    ) -> Iterator[Entry]:
        yield Entry({tag: scalar_value}, global_step)

    def read_many(
        self: Any, main_tag: str, tag_scalar_dict: Any, global_step: Any = None, *_: Any, **__: Any
    ) -> Iterator[Entry]:
        yield Entry({f"{main_tag}/{tag}": it for tag, it in tag_scalar_dict.items()}, global_step)

    _trackers().watch("TensorBoard", module.SummaryWriter, "add_scalar", read_one)
    _trackers().watch("TensorBoard", module.SummaryWriter, "add_scalars", read_many)


def watch_wandb(module: Any) -> None:
    def read(self: Any, data: Any, step: Any = None, *_: Any, **__: Any) -> Iterator[Entry]:
        # The public `step` asks W&B's other process.
        counted = getattr(self, "_local_step", None)
        yield Entry(data, counted if step is None else step, step is not None)

    _trackers().watch("W&B", module.Run, "log", read)


def watch_mlflow(module: Any) -> None:
    def entry(values: Mapping[str, Any], step: Any) -> Entry:
        return Entry(values, step or 0, bool(step))  # Where none is given, it records 0.

    def read_one(
        self: Any,
        run_id: str,
        key: str,
        value: Any,
        timestamp: Any = None,
        step: Any = None,
        *_: Any,
        **__: Any,
    ) -> Iterator[Entry]:
        yield entry({key: value}, step)

    def read_many(self: Any, run_id: str, metrics: Any = (), *_: Any, **__: Any) -> Iterator[Entry]:
        by_step: dict[int, dict[str, Any]] = {}
        # To read a generator would be to take its metrics from MLflow.
        for metric in metrics if isinstance(metrics, (list, tuple)) else ():
            by_step.setdefault(metric.step, {})[metric.key] = metric.value
        return (entry(values, step) for step, values in by_step.items())

    _trackers().watch("MLflow", module.MlflowClient, "log_metric", read_one)
    _trackers().watch("MLflow", module.MlflowClient, "log_batch", read_many)


TRACKERS = {
    "transformers.trainer_callback": watch_trainer,
    "accelerate.accelerator": watch_accelerator,
    "torch.utils.tensorboard.writer": watch_summary_writer,
    "wandb.sdk.wandb_run": watch_wandb,
    "mlflow.tracking.client": watch_mlflow,
}
