"""`breakpoint()` on any rank, through `muster attach`."""

import os
import sys

import pytest
from harness import Muster
from harness.ssh import Box

STOPS = """import builtins, os
x = 6
if os.environ["RANK"] == "1":
    say, builtins.print = print, lambda *_, **__: None
    breakpoint()
    say("x is", x)
"""
WAITS_FOR_PEER = """import torch.distributed as dist
dist.init_process_group("gloo")
x = 6
{stop}
dist.barrier()
dist.destroy_process_group()
"""


def submit(muster: Muster, script: str, **spec) -> str:
    muster.write("train.py", script)
    return muster.submit(**{"command": [sys.executable, "train.py"], "ranksPerNode": 2} | spec)


def wait_for_breakpoint(muster: Muster, job: str, rank: int = 1):
    return muster.wait_for_status(
        job, lambda it: it.get("ranks") and it["ranks"][rank].get("breakpoint")
    )


def test_run_says_how_to_attach_and_detaching_leaves_the_rank_where_it_is(muster: Muster):
    muster.write("train.py", STOPS)
    run = muster.start("run", "-n", 2, "--", "python", "train.py")
    command = run.wait_for_text(r"rank 1 is at a breakpoint, at train.py:\d.*`muster (.*)`")[1]
    assert command == f"attach {run.id} --rank 1"
    assert command in muster.status(run.id)["message"]
    assert "(Pdb) 42\n" in muster(*command.split(), input="p x * 7\n!x = 8\n").out
    assert "(Pdb) 8\n" in muster(*command.split(), input="p x\nc\n").out
    assert run.finish().lines_of(1) == ["x is 8"]
    assert "has ended" in muster(*command.split(), code=None).err


def test_one_may_attach_first_and_sees_output_without_secrets(muster: Muster):
    wait = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.02)\nprint('going')\n"
    job = submit(muster, wait + STOPS, env={"API_TOKEN": "hunter2hunter2"})
    commands = muster.write("commands", "p os.environ['API_TOKEN']\nc\n")
    attach = muster.start_program(
        ["sh", "-c", f"exec {muster.program} attach {job} --rank 1 <{commands}"]
    )
    attach.wait_for_text("at no breakpoint")
    assert "from 0 to 1" in muster("attach", job, "--rank", 2, code=2).err
    muster.write("go", "")
    out = attach.finish().out
    assert "going\n" in out
    assert "'***'" in out
    muster("wait", job)


@pytest.mark.parametrize(
    "stop",
    [
        "if dist.get_rank() == 1: import pdb; pdb.set_trace()",
        pytest.param("dist.breakpoint(1)", marks=pytest.mark.slow),
    ],
)
def test_no_stall_is_seen_while_a_rank_is_in_a_debugger(muster: Muster, stop: str):
    policy = {"stallWarning": "2s", "stallTimeout": "4s"}
    # The ranks import PyTorch side by side, and neither is idle before the breakpoint.
    job = submit(muster, WAITS_FOR_PEER.format(stop=stop), failurePolicy=policy)
    before = wait_for_breakpoint(muster, job).get("warnings", [])
    muster("attach", job, input="!import time; time.sleep(6)\n")
    status = muster.status(job)
    assert status["phase"] == "Running"
    assert len(status.get("warnings", [])) == len(before)
    muster("attach", job, input="c\n")
    muster("wait", job)


def test_the_time_limit_waits_for_a_debugger_and_then_runs_on(muster: Muster):
    job = submit(muster, STOPS + "    import time; time.sleep(600)\n", timeLimit="5s")
    wait_for_breakpoint(muster, job)
    assert "awake" in muster("attach", job, input="!import time; time.sleep(6)\np 'awake'\nc\n").out
    muster("wait", job, code=1)
    assert muster.status(job)["verdict"]["reason"] == "TimeLimit"


@pytest.mark.skipif(os.geteuid() != 0, reason="being another user needs root")
def test_another_user_gets_nothing(muster: Muster):
    job = submit(muster, STOPS)
    wait_for_breakpoint(muster, job)
    client = f"""import os, socket
os.setuid(65534)
agent = socket.socket(socket.AF_UNIX)
agent.connect("\\0muster-attach-1-{job}")
print(agent.recv(100))
"""
    assert muster.execute(["python", "-c", client]).out == "b''\n"
    muster("attach", job, input="c\n")
    muster("wait", job)


@pytest.mark.slow
def test_a_breakpoint_in_a_dataloader_worker(muster: Muster):
    script = """import torch
class Samples(torch.utils.data.Dataset):
    def __getitem__(self, index):
        breakpoint()
        return index
print(list(torch.utils.data.DataLoader(Samples(), sampler=[41], num_workers=1)))
"""
    job = submit(muster, script, ranksPerNode=1)
    assert "(Pdb) 42" in muster("attach", job, input="p index + 1\nc\n").out
    muster("wait", job)


def test_over_ssh(box: Box):
    spec = {"backend": "ssh", "ssh": {"host": "box"}, "command": ["python3", "train.py"]}
    job = submit(box.user, STOPS, **spec)
    wait_for_breakpoint(box.user, job)
    assert "(Pdb) 42\n" in box.user("attach", job, input="p x * 7\nc\n").out
    box.user("wait", job)
