"""The probe leaves a script as it was, and `why` shows what it sees."""

import json
from pathlib import Path

import pytest
from harness import Muster
from harness.pythons import python_with_pytorch

PYTHON = ["python", "train.py"]
QUICK = {"stallWarning": "1s"}
WORLD = """import os, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
rank = dist.get_rank()
def hold(name):
    while not os.path.exists(name): time.sleep(0.02)
"""
SURROUNDINGS = """import json, os, signal, sys, threading
handlers = [repr(signal.getsignal(number)) for number in sorted(signal.valid_signals())]
mask = sorted(signal.pthread_sigmask(signal.SIG_BLOCK, []))
print(json.dumps([sys.path, sys.argv, threading.active_count(), handlers, mask, os.getcwd()]))
"""
TRAINS = """import hashlib, torch, torch.distributed as dist
dist.init_process_group("gloo")
torch.manual_seed(dist.get_rank())
layers = torch.nn.Linear(8, 32), torch.nn.Dropout(), torch.nn.Linear(32, 1)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers))
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(70):
    optimizer.zero_grad()
    loss = model(torch.randn(4, 8)).pow(2).mean()
    loss.backward()
    optimizer.step()
    dist.all_reduce(loss.detach())
state = [*model.parameters(), torch.get_rng_state()]
print(hashlib.sha256(b"".join(it.detach().numpy().tobytes() for it in state)).hexdigest())
dist.destroy_process_group()
"""
COMPILES = """import torch, torch.distributed as dist
from torch._dynamo.utils import counters
dist.init_process_group("gloo")
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
@torch.compile(backend="eager", fullgraph=True)
def average(value):
    dist.all_reduce(value)
    return value / 2
@torch.compile(backend="eager")
def step():
    model(torch.ones(8)).sum().backward()
    optimizer.step()
    dist.barrier()
for _ in range(4):
    step()
    result = average(torch.ones(1))
print("graphs", counters["stats"]["unique_graphs"], result.item())
dist.destroy_process_group()
"""


def with_and_without(muster: Muster, script: str, **spec) -> list[str]:
    muster.write("train.py", script)
    results = [muster.run(command=PYTHON, probe=probe, **spec) for probe in (True, False)]
    assert results[0].lines_of(0)
    return [sorted(result.out.splitlines()) for result in results]


def snapshot_of_a_failure(muster: Muster):
    folder = Path(muster.status(muster.run(command=PYTHON, code=1).id)["dir"])
    evidence = json.loads((folder / "launches/1/attempt-1/evidence.json").read_text())
    return evidence["nodes"][0]["sightings"][0]


def wait_for_why(muster: Muster, job: str, text: str) -> str:
    muster.wait_for_status(job, lambda _: text in muster("why", job).out)
    return muster("why", job).out


def test_a_script_finds_its_surroundings_as_they_were(muster: Muster):
    on, off = with_and_without(muster, SURROUNDINGS, env={"PYTHONPATH": "/a:/b"})
    assert on == off


def test_weights_and_random_state_are_bit_identical(muster: Muster):
    on, off = with_and_without(muster, TRAINS, ranksPerNode=2)
    assert on == off
    assert [muster.status(job).get("step") for job in muster.job_ids()] in ([70, None], [None, 70])


def test_torch_compile_makes_the_same_graphs(muster: Muster):
    on, off = with_and_without(muster, COMPILES, ranksPerNode=2)
    assert [line for line in on if "graphs" in line] == [line for line in off if "graphs" in line]
    assert not [line for line in on if "muster_probe" in line]


def test_the_users_own_sitecustomize_still_runs(muster: Muster):
    muster.write("site/sitecustomize.py", "WHOSE = 'theirs'\n")
    muster.write("train.py", "import sitecustomize\nprint(sitecustomize.WHOSE)\nexit(3)\n")
    result = muster.run(command=PYTHON, env={"PYTHONPATH": "site"}, code=1)
    assert result.lines_of(0) == ["theirs"]
    assert muster.status(result.id)["verdict"]["location"] == "train.py:3 in <module>"


def test_a_script_that_reuses_every_descriptor_gets_nothing_of_ours(muster: Muster):
    script = """import os, socket
os.closerange(3, 100)
pairs = [socket.socketpair() for _ in range(10)]
if os.fork() == 0:
    os._exit(0)
os.wait()
import muster_probe
muster_probe._starter.probe.report()
for pair in pairs:
    for end in pair:
        end.setblocking(False)
        try:
            print("got", end.recv(9))
        except BlockingIOError:
            pass
print("done")
"""
    muster.write("train.py", script)
    assert muster.run(command=PYTHON).lines_of(0) == ["done"]


def test_python_subclasses_of_torchs_classes_can_call_their_base(muster: Muster):
    script = """import datetime, torch, torch.distributed as dist
class Never(dist.Work):
    pass
class Empty(dist.ProcessGroup):
    pass
one = torch.ones(1)
for call in (
    lambda: Never().wait(datetime.timedelta(milliseconds=1)),
    lambda: Empty(0, 1).alltoall_base(one, one, [], []),
    lambda: Empty(0, 1)._allgather_base(one, one),
):
    try:
        call()
    except RuntimeError as error:
        print(type(error).__name__)
"""
    on, off = with_and_without(muster, script)
    assert on == off


def test_an_exception_from_a_signal_handler_is_never_swallowed(muster: Muster):
    script = """import functools, signal
def expire(what, *_):
    raise TimeoutError(what)
signal.signal(signal.SIGALRM, functools.partial(expire, "too slow"))
caught = 0
for _ in range(100):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.002)
        while signal.getitimer(signal.ITIMER_REAL)[0] > 0:
            dist.all_reduce(torch.ones(1))
        time.sleep(0.1)
    except TimeoutError:
        caught += 1
print(caught)
"""
    muster.write("train.py", WORLD + script)
    assert muster.run(command=PYTHON).lines_of(0) == ["100"]


@pytest.mark.parametrize("fails", [False, True])
def test_a_signal_handler_runs_after_backward_and_not_inside_it(muster: Muster, fails):
    script = f"""import ctypes, functools, signal
def save(*_):
    print("in a pass:", torch._C._current_graph_task_id() != -1)
    raise SystemExit(0)
signal.signal(signal.SIGUSR1, save)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
print(signal.getsignal(signal.SIGUSR1) is save, signal.signal(signal.SIGUSR1, save) is save)
# A hook in C, which runs no handler itself.
kill = map(ctypes.CDLL(None).__getattr__("raise"), [int(signal.SIGUSR1)])
saved = torch.ones(4, 8, requires_grad=True).exp()
loss = model(saved * 2).sum()
loss.register_hook(functools.partial(next, map({{}}.get, kill)))
if {fails}:
    saved.add_(1)
loss.backward()
print("went on")
"""
    on, off = with_and_without(muster, WORLD + script)
    assert on == off == ["[rank 0] True True", "[rank 0] in a pass: False"]


def test_a_handled_out_of_memory_error_frees_what_it_should(muster: Muster):
    script = """import weakref
def train():
    batch, device = torch.ones(4), "cuda:0"
    held = weakref.ref(batch)
    try:
        raise RuntimeError("CUDA out of memory")
    except RuntimeError:
        dist.barrier()
    del batch
    print(held())
train()
"""
    muster.write("train.py", WORLD + script)
    assert muster.run(command=PYTHON).lines_of(0) == ["None"]


def test_the_exit_functions_still_act_as_builtins(muster: Muster):
    script = """import os, pickle, sys
print([pickle.loads(pickle.dumps(it)) is it for it in (os._exit, sys.exit)], sys.exit.__name__)
class Tool:
    leave = sys.exit
Tool().leave(0)
"""
    on, off = with_and_without(muster, script)
    assert on == off


def test_a_stall_is_shown_once_for_its_place_and_marked_over(muster: Muster):
    script = """for name in ("first", "second"):
    if rank == 1:
        hold(name)
    dist.barrier()
    print("passed", name)
    seen = torch.zeros(1)
    while not seen:
        seen[0] = os.path.exists(name + "-seen")
        dist.broadcast(seen, 0)
        time.sleep(0.05)
"""
    muster.write("train.py", WORLD + script)
    started = muster.start(
        "run", muster.job_file(command=PYTHON, ranksPerNode=2, failurePolicy=QUICK)
    )
    job = started.id

    def states(status):
        return [
            it["over"] for it in status["warnings"] if it.get("location") == "train.py:5 in hold"
        ]

    for name in ("first", "second"):
        muster.wait_for_status(job, lambda status: states(status) == [False])
        why = wait_for_why(muster, job, "Rank 0, waiting in barrier")
        assert "while rank 0 waits in barrier (train.py:9) for it" in why
        assert "| train.py:8 in <module>: hold(name)" in why
        muster.write(name, "")
        muster.wait_for_status(job, lambda status: states(status) == [True])
        started.wait_for_text("that is over")
        muster.write(f"{name}-seen", "")
    assert started.finish().err.count("  at train.py:5 in hold\n") == 1
    assert "warning, now over (RankStalled)" in muster("why", job).out


def test_a_cancelled_job_keeps_where_its_ranks_were(muster: Muster):
    muster.write("train.py", "import time\ntime.sleep(600)\n")
    job = muster.submit(shell="python train.py; true", ranksPerNode=3)
    wait_for_why(muster, job, "Ranks 0-2, idle")
    muster("cancel", job)
    assert "| train.py:2 in <module>: time.sleep(600)" in muster("why", job).out


def test_a_verdict_fits_a_screen_with_one_traceback_and_spends_a_restart(muster: Muster):
    script = """if rank == 2 and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
    dist.barrier()
assert rank != 3 or dist.all_reduce(torch.ones(1)), "bad batch"
dist.all_reduce(torch.ones(1))
dist.all_reduce(torch.ones(1))
"""
    muster.write("train.py", WORLD + script)
    result = muster.run(command=PYTHON, ranksPerNode=4, failurePolicy={"maxRestarts": 1}, code=1)
    status, why = muster.status(result.id), muster("why", result.id).out
    first = status["attempts"][0]["verdict"]
    assert (first["reason"], first["culprits"]) == ("CollectiveMismatch", [2])
    assert status["verdict"]["culprits"] == [3]
    assert why.count("Traceback") == 1
    assert len(why.splitlines()) <= 30
    assert why in result.err
    evidence = Path(status["dir"], "launches/1/attempt-1/evidence.json")
    assert json.loads(evidence.read_text())["format"] == 1


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"command": PYTHON, "probe": False}, "`probe` is false"),
        ({"command": ["python", "-I", "train.py"]}, "-I, -E, -S"),
    ],
)
def test_with_no_probe_a_stopped_rank_is_still_named(muster: Muster, spec, cause):
    script = (
        "import os, signal\nif os.environ['RANK'] == '1': signal.raise_signal(signal.SIGSTOP)\n"
    )
    muster.write("train.py", script + "signal.pause()\n")
    job = muster.submit(ranksPerNode=2, failurePolicy=QUICK, **spec)
    wait_for_why(muster, job, cause)
    assert cause in wait_for_why(muster, job, "warning (RankStalled): Rank 1 is stopped")
    muster("cancel", job)


@pytest.mark.parametrize(
    "setting",
    [
        "side = dist.new_group(timeout=LONG)",
        "dist.group.WORLD.set_timeout(LONG)",
        "dist.set_timeout(LONG)",
        "dist.all_reduce(torch.ones(1), async_op=True).wait(LONG)",
        "dist.monitored_barrier(timeout=LONG)",
    ],
)
def test_the_scripts_longest_time_out_is_known(muster: Muster, setting):
    script = f"import datetime\nLONG = datetime.timedelta(hours=3)\n{setting}\nraise ValueError\n"
    muster.write("train.py", WORLD + script)
    assert snapshot_of_a_failure(muster)["timeout"] == "3h"


def test_a_rank_that_raises_has_counted_its_checkpoints_and_not_its_pickles(muster: Muster):
    script = """import io, pickle, torch
weights = torch.ones(2)
torch.save(weights, "new.pt")
torch.save(weights, "old.pt", _use_new_zipfile_serialization=False)
torch.save(weights, io.BytesIO())
pickle.dumps(weights)
raise ValueError
"""
    muster.write("train.py", script)
    assert snapshot_of_a_failure(muster)["saves"] == 3


@pytest.mark.slow
@pytest.mark.parametrize("stage", [1, 3])
def test_a_step_of_deepspeed_counts_once(muster: Muster, stage):
    script = f"""import deepspeed, torch
deepspeed.ops.__compatible_ops__.clear()  # Or it compiles one for minutes.
net = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Linear(8, 1))
groups = [{{"params": list(layer.parameters())}} for layer in net]
config = dict(train_micro_batch_size_per_gpu=4, gradient_accumulation_steps=2)
config.update(zero_optimization=dict(stage={stage}), zero_allow_untested_optimizer=True)
engine, *_ = deepspeed.initialize(model=net, optimizer=torch.optim.AdamW(groups), config=config)
for _ in range(14):
    engine.backward(engine(torch.randn(4, 8)).sum())
    engine.step()
print("steps", engine.global_steps)
"""
    muster.write("train.py", script)
    python = python_with_pytorch("2.14")
    env = {"DS_ACCELERATOR": "cpu", "PATH": f"{python.parent}:/usr/bin:/bin"}
    result = muster.run(command=[str(python), "train.py"], ranksPerNode=2, env=env)
    assert "steps 7" in result.lines_of(0)
    assert muster.status(result.id)["step"] == 7


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_that_fails_for_its_lost_peer_is_no_culprit(muster: Muster, method: str):
    script = f"""import torch.distributed as dist, torch.multiprocessing as mp
def work(rank):
    dist.init_process_group("gloo", rank=rank, world_size=2)
    dist.barrier()
    if rank == 1:
        raise ValueError("bad shard")
    dist.barrier()
if __name__ == "__main__":
    ranks = mp.start_processes(work, nprocs=2, start_method="{method}", join=False)
    for process in ranks.processes:
        process.join()
    ranks.join()
"""
    muster.write("train.py", script)
    verdict = muster.status(muster.run(code=1, command=["python", "train.py"]).id)["verdict"]
    assert (verdict["culprits"], verdict["location"]) == ([1], "train.py:6 in work")


@pytest.mark.parametrize("ranks", [1, 2])
def test_an_import_keeps_nothing_of_its_caller_alive(muster: Muster, ranks: int):
    script = """import gc, weakref
class Graph: pass
def use(graph):
    import colorsys
gc.disable()
graph = Graph()
seen = weakref.ref(graph)
use(graph)
del graph
print(seen())
"""
    assert muster.run(command=["python", "-c", script], ranksPerNode=ranks).lines_of(0) == ["None"]


def test_a_gloo_thread_that_lags_does_not_abort_a_script_that_is_done(muster: Muster):
    script = """import os, pathlib, torch, torch.distributed as dist
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
model(torch.ones(8)).backward()
for task in pathlib.Path("/proc/self/task").iterdir():
    if "gloo_runloop" in (task / "comm").read_text():
        os.setpriority(os.PRIO_PROCESS, int(task.name), 19)
        print("slowed")
model(torch.ones(8)).backward()
dist.destroy_process_group()
"""
    # Each rank is a race of its own, which PyTorch alone loses about half of the time.
    assert "slowed" in muster.run(command=["python", "-c", script], ranksPerNode=4).lines_of(0)
