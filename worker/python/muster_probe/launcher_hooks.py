"""Makes accelerate and DeepSpeed's launcher start the job's ranks, with its port and its GPUs.

torchrun reads those from its PET_* variables. These two read none, and choose for themselves.
What their own flags say is left alone.
"""

from __future__ import annotations

import os
import sys
from typing import Any

from .probe import Probe
from .safety import Invocation, watch
from .stacks import caller


def _number(name: str) -> int:
    return int(os.environ.get(name, "1"))


def _has_accelerator() -> bool:
    torch = sys.modules["torch"]
    if hasattr(torch, "accelerator"):
        return bool(torch.accelerator.is_available())
    return bool(torch.cuda.is_available() or torch.backends.mps.is_available())


def watch_accelerate(probe: Probe, module: Any) -> None:
    """With no GPU and no word of the CPU, each rank would train a model of its own."""

    def choose_cpu(invocation: Invocation) -> None:
        if module.PartialState._shared_state or _number("WORLD_SIZE") == 1:
            return
        wants_deepspeed = os.environ.get("ACCELERATE_USE_DEEPSPEED", "").lower() == "true"
        if "RANK" not in os.environ or wants_deepspeed or "torch_xla" in sys.modules:
            return
        if not _has_accelerator():
            arguments = sys._getframe(3).f_locals.get("self")  # Trainer's, if it asks
            is_ours = "MUSTER_CHOSE_CPU" in os.environ
            if getattr(arguments, "use_cpu", None) is False and is_ours:
                probe.training.signs.joined_at = caller()
            os.environ["ACCELERATE_USE_CPU"] = "true"
            invocation.kwargs["cpu"] = True
            invocation.args = invocation.args[:1]

    # Also without arguments, it is how Accelerate's own code looks at the state.
    watch(module.PartialState, "__init__", "accelerate", choose_cpu)


def watch_accelerate_launch(module: Any) -> None:
    def complete(invocation: Invocation, given: dict[str, Any]) -> None:
        if not invocation.has_returned:
            return
        args = invocation.result[0]
        ours = {
            "main_process_ip": os.environ["MASTER_ADDR"],
            "main_process_port": _number("MASTER_PORT"),
        }
        if "NODE_RANK" in os.environ and _number("WORLD_SIZE") > 1:
            ours.update(
                num_processes=_number("WORLD_SIZE"),
                num_machines=_number("PET_NNODES"),
                machine_rank=_number("NODE_RANK"),
                same_network=True,
            )
        for name, value in ours.items():
            if given.get(name) in (None, False):
                setattr(args, name, value)
        is_plain = not (args.use_deepspeed or args.use_fsdp or args.use_megatron_lm or args.tpu)
        if "NODE_RANK" not in os.environ or args.num_processes == 1:
            return
        if is_plain and not args.multi_gpu and not args.mpirun_hostfile:
            # It would start one process, whatever --num_processes says. This way uses torchrun.
            if args.cpu or args.use_cpu:
                os.environ["ACCELERATE_USE_CPU"] = "true"
            args.cpu, args.multi_gpu = False, True

    def flags(invocation: Invocation) -> dict[str, Any]:
        return dict(vars(invocation.args[0]))

    watch(module, "_validate_launch_command", "accelerate launch", flags, complete)


def watch_deepspeed_launch(module: Any) -> None:
    if "NODE_RANK" not in os.environ:
        return
    nodes, node, ranks = map(_number, ("PET_NNODES", "NODE_RANK", "PET_NPROC_PER_NODE"))
    gpus = [it for it in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if it]
    chosen: list[Any] = []

    def complete(invocation: Invocation, _: object) -> None:
        args = invocation.result
        if not invocation.has_returned or os.path.exists(args.hostfile):
            return
        if args.master_port == module.TORCH_DISTRIBUTED_DEFAULT_PORT:
            args.master_port = _number("MASTER_PORT")
        if args.include or args.exclude or (args.num_gpus <= 0 and ranks * nodes == 1):
            return
        chosen.append(args)
        args.num_gpus = args.num_gpus if args.num_gpus > 0 else ranks
        if nodes > 1:
            args.master_addr, args.no_ssh, args.node_rank = os.environ["MASTER_ADDR"], True, node
            module.fetch_hostfile = lambda _: {f"node-{it}": args.num_gpus for it in range(nodes)}

    def use_own_gpus(invocation: Invocation) -> None:
        """With --num_gpus it drops CUDA_VISIBLE_DEVICES, and takes the machine's first."""
        hosts = invocation.args[0]
        if chosen and len(gpus) >= chosen[0].num_gpus:
            hosts[list(hosts)[node]] = gpus[: chosen[0].num_gpus]

    watch(module, "parse_args", "deepspeed", lambda _: True, complete)
    watch(module, "encode_world_info", "deepspeed", use_own_gpus)
