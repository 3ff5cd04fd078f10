"""Seeded programs for three ranks that look hung for seconds, and then finish.

Each is a few scenes in a world of its own. A scene is the lines of one odd but lawful thing to do.
Starting PyTorch takes longer than a program, so one script holds several.
"""

import random
from textwrap import indent

RANKS = 3
PREAMBLE = """import contextlib, os, sys, threading, time
from datetime import timedelta

import torch
import torch.distributed as dist

rank, folder = int(os.environ["RANK"]), sys.argv[1]
# Longer than muster takes to be sure of a proof.
SECONDS = 3
DEADLINE, AMPLE = timedelta(seconds=SECONDS), timedelta(seconds=100)
FAILURES = (OSError, RuntimeError)


def join(name, backend, own_rank, size):
    store = f"file://{folder}/{name}"
    dist.init_process_group(backend, store, timeout=AMPLE, rank=own_rank, world_size=size)


def ones(device="cpu", size=4):
    return torch.ones(size).to(device)


def meet():
    dist.all_reduce(ones())


@contextlib.contextmanager
def optional():
    try:
        yield
    except RuntimeError:
        print("gave up")


class Optional:
    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        return isinstance(error, RuntimeError)


def tolerant(function):
    def call():
        try:
            function()
        except Exception as error:
            if not isinstance(error, RuntimeError):
                raise
    return call
"""
CALLS = (
    "dist.all_reduce(ones({device}), group={group}{more})",
    "dist.broadcast(ones({device}), {root}, group={group}{more})",
    "dist.all_gather([ones({device}) for _ in range(3)], ones({device}), group={group}{more})",
    "dist.reduce(ones({device}), {root}, group={group}{more})",
)
CATCHES = (
    "try:\n    {}\nexcept RuntimeError:\n    pass",
    "try:\n    {}\nexcept (ValueError, Exception) as error:\n    print(type(error))",
    "try:\n    {}\nexcept FAILURES:\n    pass",
    "try:\n    try:\n        {}\n    except RuntimeError as error:\n"
    "        raise KeyError(1) from error\nexcept KeyError:\n    pass",
    "for _ in range(1):\n    try:\n        {}\n    except:\n        break",
    "with contextlib.suppress(RuntimeError):\n    {}",
    "with optional():\n    {}",
    "with torch.no_grad(), Optional():\n    {}",
    "tolerant(lambda: {})()",
    "def attempt():\n    try:\n        {}\n    finally:\n        return\nattempt()",
    "def attempt():\n    {}\nhelper = threading.Thread(target=attempt)\n"
    "helper.start()\nhelper.join()",
)


def only(ranks, lines):
    return f"if rank in {tuple(ranks)}:\n{indent(lines, '    ')}"


class Scenes:
    def __init__(self, dice):
        self.dice = dice
        self.one, self.other, self.third = dice.sample(range(RANKS), RANKS)

    def call(self, group="None", device="'cpu'", is_async=False, root=None):
        more = ", async_op=True" if is_async else ""
        root = self.dice.randrange(RANKS) if root is None else root
        return self.dice.choice(CALLS).format(group=group, device=device, more=more, root=root)

    def caught(self, line):
        return self.dice.choice(CATCHES).format(line)

    def some(self):
        return [self.one, self.other][: self.dice.randint(1, 2)]

    def side_with_deadline(self):
        # The others are at the door before a short time-out starts to count.
        return self.dice.choice(
            [
                "meet()\nside = dist.new_group(backend='gloo', timeout=DEADLINE)\nmeet()",
                "side = dist.new_group(backend='gloo')\nside.set_timeout(DEADLINE)\nmeet()",
            ]
        )

    def late_rank(self):
        return [only([self.one], "time.sleep(SECONDS / 2)"), self.call()]

    def optional_meeting(self):
        call = self.caught(self.call("side", root=self.third))
        return [self.side_with_deadline(), only(self.some(), call)]

    def different_calls_that_time_out(self):
        first = self.caught("dist.barrier(side)")
        second = self.caught("dist.all_reduce(ones(), group=side)")
        sides = only([self.one], first), only([self.other, self.third], second)
        return [self.side_with_deadline(), *sides]

    def wait_with_deadline(self):
        work = self.call("side", is_async=True, root=self.third)
        asking = self.caught(f"{work}.wait(DEADLINE / 1.2)")
        return [self.side_with_deadline(), only(self.some(), asking)]

    def roll_call(self):
        asking = self.caught("dist.monitored_barrier(side, timeout=DEADLINE)")
        return ["side = dist.new_group(backend='gloo')", only([0, self.one], asking)]

    def message_that_never_comes(self):
        listening = self.caught(f"dist.irecv(ones(), {self.other}, side).wait(DEADLINE)")
        return ["side = dist.new_group(backend='gloo')", only([self.one], listening)]

    def calls_left_unfinished(self):
        sides = (
            only([self.one], "work = dist.barrier(side, async_op=True)"),
            only([self.other], "work = dist.all_reduce(ones(), group=side, async_op=True)"),
        )
        return [self.side_with_deadline(), *sides, "time.sleep(SECONDS)"]

    def thread_makes_the_call(self):
        call = self.call("side")
        later = f"helper = threading.Timer(SECONDS, lambda: {call})\nhelper.start()"
        return [
            "side = dist.new_group(backend='gloo')",
            only([self.one], later),
            only([self.other, self.third], call),
            "meet()",
            only([self.one], "helper.join()"),
        ]

    def crossed_asynchronous_calls(self):
        calls = [self.call(name, is_async=True) for name in ("left", "right")]
        return [
            "left, right = dist.new_group(backend='gloo'), dist.new_group(backend='gloo')",
            f"calls = [lambda: {calls[0]}, lambda: {calls[1]}][:: -1 if rank == {self.one} else 1]",
            "works = [calls[0](), time.sleep(SECONDS / 1.5), calls[1]()]",
            "works[2].wait(), works[0].wait()",
        ]

    def long_kernel(self):
        kernel = only(self.some(), "torch.cuda._sleep(SECONDS * 10**9)")
        return [kernel, self.call(device="gpu"), "ones(gpu).cpu()"]

    def backends_in_opposite_order(self):
        calls = f"lambda: {self.call(device='gpu')}, lambda: {self.call()}"
        return [
            "dist.all_reduce(ones(gpu))\ntorch.cuda._sleep(SECONDS * 10**9)",
            "work = dist.group.WORLD.barrier()",
            f"for call in [{calls}][:: -1 if rank == {self.one} else 1]:\n    call()",
            "work.wait(), torch.cuda.synchronize()",
        ]

    def graphs_captured_unevenly(self):
        call = "dist.all_reduce(value)"
        return [
            f"value = ones(gpu)\n{call}\ntorch.cuda.synchronize()\ngraphs = []",
            f"for _ in range({self.dice.randint(2, 4)} if rank == {self.one} else 1):",
            "    graphs.append(torch.cuda.CUDAGraph())",
            f"    with torch.cuda.graph(graphs[-1]):\n        {call}",
            f"graphs[0].replay() if rank != {self.other} else {call}",
            only([self.third], "torch.cuda._sleep(SECONDS * 10**9)"),
            self.call(device="gpu"),
            "torch.cuda.synchronize()\ndel graphs",
        ]

    def nccl_call_given_up(self):
        work = "work = dist.all_reduce(ones(gpu), group=side, async_op=True)"
        giving_up = self.dice.choice(
            [
                "time.sleep(SECONDS)",
                "until = time.monotonic() + SECONDS\n"
                "while not work.is_completed() and time.monotonic() < until:\n    time.sleep(0.05)",
            ]
        )
        return [
            "side = dist.new_group(backend='nccl')",
            "dist.all_reduce(ones(gpu), group=side), torch.cuda.synchronize()",
            only(self.some(), f"{work}\n{giving_up}"),
            # Spelt out, it would make muster lenient to every thread of the script.
            "getattr(dist.distributed_c10d, '_abort_' + 'process_group')(side)",
        ]

    def survivors_go_on(self, name, leaving):
        """It must be the last."""
        rest = sorted([self.other, self.third])
        attempt = self.caught(self.call("side", root=self.one))
        smaller = f"join('{name}-smaller', 'gloo', {rest}.index(rank), 2)"
        return [
            self.side_with_deadline(),
            only([self.one], leaving),
            attempt,
            f"dist.destroy_process_group()\n{smaller}",
        ]


ON_GLOO = (
    *(Scenes.late_rank, Scenes.optional_meeting, Scenes.different_calls_that_time_out),
    *(Scenes.wait_with_deadline, Scenes.roll_call, Scenes.message_that_never_comes),
    *(Scenes.calls_left_unfinished, Scenes.thread_makes_the_call),
    Scenes.crossed_asynchronous_calls,
)
ON_NCCL = (
    *(Scenes.long_kernel, Scenes.backends_in_opposite_order),
    *(Scenes.graphs_captured_unevenly, Scenes.nccl_call_given_up),
)


def program(seed, is_last):
    dice, name = random.Random(seed), f"program_{seed}"
    has_nccl, has_leaver = dice.random() < 0.3, is_last or dice.random() < 0.1
    lines = [f"join('{name}', '{'cpu:gloo,cuda:nccl' if has_nccl else 'gloo'}', rank, {RANKS})"]
    if has_nccl:
        lines.append("gpu = torch.device('cuda', rank)\ntorch.cuda.set_device(gpu)")
    for _ in range(dice.choice([1, 1, 1, 2]) - has_leaver):
        scenes = Scenes(dice)
        lines += [*dice.choice(ON_NCCL if has_nccl else ON_GLOO)(scenes), scenes.call(), "meet()"]
    if has_leaver:
        stays = "dist.destroy_process_group()\ntime.sleep(SECONDS)\nreturn"
        # gloo's thread aborts a Python that exits while it is still freeing the last call.
        leaves = "time.sleep(0.5)\nsys.exit(0)"
        lines += Scenes(dice).survivors_go_on(name, leaves if is_last else stays)
    lines += ["meet()", "dist.destroy_process_group()"]
    body = indent("\n".join(lines), "    ")
    return f"\n\ndef {name}():\n{body}\n\n\n{name}()\nprint('finished', {seed})\n"


def script(seeds):
    return PREAMBLE + "".join(program(seed, seed == seeds[-1]) for seed in seeds)
