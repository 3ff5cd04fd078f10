"""Wraps the functions with which a step's parts begin and end. Every step pays for these."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, Callable

from . import compiling
from .step_clock import CHECKPOINT, DATA, FORWARD, NOT_TIMED, OPTIMIZER, OTHER, WAITING

if TYPE_CHECKING:
    from .probe import Probe


def _time(probe: Probe, owner: Any, name: str, enter: Callable[..., int]) -> None:
    """`enter` gets the arguments, and gives the part that follows the call."""
    original = getattr(owner, name, None)
    if original is None:
        return

    @functools.wraps(original)
    def timed(*args: Any, **kwargs: Any) -> Any:
        if compiling.is_traced():
            return original(*args, **kwargs)
        following = enter(args, kwargs)
        try:
            return original(*args, **kwargs)
        except BaseException as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        finally:
            if following != NOT_TIMED:
                probe.training.clock.switch(following)

    setattr(owner, name, timed)


def time_loaders(probe: Probe, module: Any) -> None:
    def begin_pass(args: Any, _: Any) -> int:
        probe.training.profile.on_loader(args[0])
        return probe.training.clock.enter(DATA)

    _time(probe, module.DataLoader, "__iter__", begin_pass)
    _time(
        probe, module._BaseDataLoaderIter, "__next__", lambda *_: probe.training.clock.enter(DATA)
    )


def time_ddp(probe: Probe, module: Any) -> None:
    def begin(args: Any, kwargs: Any) -> int:
        training = probe.training
        if training.settled_wrapper() is not args[0] or training.signs.data.is_collecting:
            training.on_ddp_forward(args, kwargs)
        if training.clock.is_timing:
            training.clock.begin_forward()
        return NOT_TIMED

    def end(*_: Any) -> int:
        return OTHER if probe.training.clock.part == FORWARD else NOT_TIMED

    wrapper = module.DistributedDataParallel
    _time(probe, wrapper, "_pre_forward", begin)
    _time(probe, wrapper, "_post_forward", end)
    _time(
        probe,
        wrapper,
        "_distributed_broadcast_coalesced",
        lambda *_: probe.training.clock.enter(WAITING),
    )


def time_backward(probe: Probe, module: Any) -> None:
    def begin(args: Any, kwargs: Any) -> int:
        training = probe.training
        if args and args[0] and kwargs.get("accumulate_grad"):
            training.on_backward(args[0][0])
        return training.clock.begin_backward() if training.clock.is_timing else NOT_TIMED

    _time(probe, module, "_engine_run_backward", begin)


def time_optimizers(probe: Probe, module: Any) -> None:
    def before(_: Any, args: Any, kwargs: Any) -> None:
        if compiling.is_traced():
            return
        clock = probe.training.clock
        if not clock.is_timing:
            return
        # A closure makes the forward and backward passes within the step, as Lightning's does.
        if kwargs.get("closure") or any(map(callable, args[1:])):
            clock.after_backward = OPTIMIZER
        else:
            clock.enter(OPTIMIZER)

    module.register_optimizer_step_pre_hook(before)


def time_checkpoints(probe: Probe, module: Any) -> None:
    """For torch.serialization, safetensors.torch and torch.distributed.checkpoint's saver."""
    for name in ("_save", "save_file", "_save_state_dict"):
        _time(probe, module, name, lambda *_: probe.training.clock.enter(CHECKPOINT))


def time_evaluation(probe: Probe, module: Any) -> None:
    def note(*_: Any) -> int:
        probe.training.clock.step.is_evaluating = True
        return NOT_TIMED

    _time(probe, module.Module, "eval", note)
