"""`muster profile`, on scripts that have a planted cost and time it themselves."""

import json
import re
import sys

import pytest
from harness import Document, Muster, Server
from harness.emulated_gpu import on_emulated_gpus

# Arguments: the device, the part that is slow, its rank or "all", and the loader's workers.
PLANTED = """import collections, os, sys, time, torch, torch.distributed as dist
device, slow, where, workers = sys.argv[1:]
on_gpu = device == "cuda"
if on_gpu:
    torch.cuda.set_device(os.environ["MUSTER_DEVICE"])
dist.init_process_group("nccl" if on_gpu else "gloo")
spent = collections.Counter()

def cost(part):
    is_slow = part == slow and where in ("all", os.environ["RANK"])
    seconds = 0.09 if is_slow else {"forward": 0.01, "backward": 0.02}.get(part, 0)
    spent[part] += seconds
    on_device = on_gpu and part in ("forward", "backward", "optimizer")
    return (torch.cuda._sleep, int(seconds * 1e9)) if on_device else (time.sleep, seconds)

class Samples:
    def __len__(self):
        return 40
    def __getitem__(self, index):
        wait, amount = cost("data"); wait(amount)  # data
        return torch.randn(8)

class Costly(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        wait, amount = cost("forward"); wait(amount)  # forward
        return x.clone()
    @staticmethod
    def backward(ctx, gradient):
        wait, amount = cost("backward"); wait(amount)  # backward
        return gradient

class Model(torch.nn.Linear):
    def forward(self, x):
        return Costly.apply(super().forward(x))

class Optimizer(torch.optim.Optimizer):
    def step(self):
        wait, amount = cost("optimizer"); wait(amount)  # optimizer

model = Model(8, 1).to(device)
if dist.get_world_size() > 1:
    model = torch.nn.parallel.DistributedDataParallel(model)
optimizer = Optimizer(model.parameters(), {})
for step, x in enumerate(torch.utils.data.DataLoader(Samples(), num_workers=int(workers))):
    loss = model(x.to(device)).sum()  # calls forward
    loss.backward()  # calls backward
    optimizer.step()  # calls optimizer
    if on_gpu:
        torch.cuda.synchronize()
    if step == 0:
        spent.clear()
        began = time.monotonic()
    wait, amount = cost("other"); wait(amount)  # other
print("planted", spent[slow] / (time.monotonic() - began))
dist.destroy_process_group()
"""
# Rank 0 evaluates, both save, and the first attempt fails ten steps after its checkpoint.
RESUMES = """import os, sys, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = getattr(torch.optim, sys.argv[1])(model.parameters(), lr=0.01)
path, first = os.environ["MUSTER_CHECKPOINT_DIR"] + "/last.pt", 0
if os.path.exists(path):
    state = torch.load(path)
    optimizer.load_state_dict(state["optimizer"])
    first = state["step"] + 1
for step in range(first, 50):
    model(torch.randn(4, 8)).sum().backward()
    time.sleep(0.05)
    optimizer.step()
    if dist.get_rank() == 0 and step == 19:
        more = {"step": step, "weights": torch.zeros(10**7)}
        torch.save({"optimizer": optimizer.state_dict(), **more}, path)
    if dist.get_rank() == 0 and step == 39:
        with torch.no_grad():
            time.sleep(3)
    assert first or step < 29
dist.destroy_process_group()
"""
SLOWS_DOWN = """import time, torch
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
class Samples(list):
    def __getitem__(self, index):
        time.sleep(0.08 if index >= 40 else 0.01)
        return torch.randn(8)
for x in torch.utils.data.DataLoader(Samples(range(80))):
    model(x).sum().backward()
    optimizer.step()
"""
PARTS = ["data", "forward", "backward", "optimizer", "other"]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def profile_of(muster: Muster, job: str) -> Document:
    return json.loads(muster("profile", job, "-o", "json").out)


def run_planted(muster: Muster, device: str, part: str, where: str, workers=0, ranks=2):
    muster.write("train.py", PLANTED)
    command = ["python", "train.py", device, part, where, str(workers)]
    job = muster.job_file(command=command, ranksPerNode=ranks)
    user, prefix = muster, []
    if device == "cuda":
        user, prefix = muster.with_env(CUDA_VISIBLE_DEVICES="0,1"), on_emulated_gpus(sys.executable)
    result = user.execute([*prefix, user.program, "run", job])
    return result, profile_of(muster, result.id)


def is_at(bottleneck: Document, *marks: str) -> bool:
    lines = [n for n, it in enumerate(PLANTED.splitlines(), 1) if it.endswith(marks)]
    return int(re.match(r"train\.py:(\d+)", bottleneck["location"])[1]) in lines


@pytest.mark.parametrize(
    ("device", "part", "where"), [("cpu", "data", "1"), ("cuda", "backward", "1")]
)
def test_the_part_the_rank_and_the_line_are_named(muster: Muster, device, part, where):
    _, profile = run_planted(muster, device, part, where)
    bottleneck = profile["bottleneck"]
    assert (bottleneck["part"], bottleneck["culprits"]) == (part, [1]), profile
    assert is_at(bottleneck, f"# {part}", *[f"# calls {part}"] * (device == "cuda")), bottleneck
    assert [rank["steps"] for rank in profile["ranks"]] == [40, 40]
    assert all(sum(it["shares"].values()) == pytest.approx(1) for it in profile["ranks"])


# These need a machine that is not busy, as the shares are compared with what was planted.
@pytest.mark.slow
@pytest.mark.parametrize("where", ["1", "all"])
@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_each_share_is_the_planted_one(muster: Muster, device, part, where):
    result, profile = run_planted(muster, device, part, where)
    bottleneck = profile["bottleneck"]
    culprits = [1] if where == "1" else [0, 1]
    assert (bottleneck["part"], bottleneck["culprits"]) == (part, culprits), profile
    assert is_at(bottleneck, f"# {part}", *[f"# calls {part}"] * (device == "cuda")), bottleneck
    planted = float(result.lines_of(1)[-1].split()[1])
    print(f"{device} {part} {where}: {profile['ranks'][1]['shares'][part]} for {planted:.3f}")
    assert profile["ranks"][1]["shares"][part] == pytest.approx(planted, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_balanced_job_has_no_bottleneck(muster: Muster, device):
    assert "bottleneck" not in run_planted(muster, device, "none", "all")[1]


@pytest.mark.slow
@pytest.mark.parametrize(("part", "workers"), [("data", 1), ("forward", 0), ("other", 0)])
def test_one_rank_with_a_bare_model(muster: Muster, part, workers):
    bottleneck = run_planted(muster, "cpu", part, "all", workers, ranks=1)[1]["bottleneck"]
    assert bottleneck["part"] == part and is_at(bottleneck, f"# {part}"), bottleneck


def test_a_slowdown_the_trace_and_the_route(muster: Muster, server: Server):
    muster.write("train.py", SLOWS_DOWN)
    job = muster.run(command=["python", "train.py"]).id
    profile = profile_of(muster, job)
    assert profile["slowdown"]["part"] == "data" and 32 <= profile["slowdown"]["step"] <= 48
    assert profile["history"][-1]["step"] == 80
    assert "num_workers" in muster("profile", job, "--trace", "trace.json").out
    events = json.loads((muster.folder / "trace.json").read_text())["traceEvents"]
    assert {"step 65", "data", "backward", "optimizer"} <= {it["name"] for it in events}
    assert all(it["dur"] >= 0 for it in events if it["ph"] == "X")
    assert (
        server.request("GET", f"/v1/jobs/{job}/profile").json()["slowdown"] == profile["slowdown"]
    )


@pytest.mark.parametrize("optimizer", ["SGD", slow("Adam")])
def test_the_account_of_a_job_that_resumes(muster: Muster, optimizer: str):
    muster.write("train.py", RESUMES)
    policy = {"maxRestarts": 1, "stallWarning": "1s"}
    command = ["python", "train.py", optimizer]
    status = muster.status(muster.run(command=command, ranksPerNode=2, failurePolicy=policy).id)
    first, second = status["attempts"]
    assert (first["step"], second["resumedStep"], status["step"]) == (30, 20, 50)
    spent = status["timeSpent"]
    assert spent["lostSeconds"] == pytest.approx(10 * first["stepSeconds"], abs=0.01)
    assert spent["evaluatingSeconds"] > 2
    assert spent["checkpointingSeconds"] > 0


def test_what_is_not_known_is_not_shown(muster: Muster):
    job = muster.run(shell="true").id
    assert "usefulShare" not in muster.status(job)["timeSpent"]
    assert "has not seen it make two optimizer steps" in muster("profile", job, code=None).err
