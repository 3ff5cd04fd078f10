"""A warm restart behaves as a cold one does, or is cold and says why."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import Muster
from harness.muster import Document
from harness.pythons import python_with_pytorch
from harness.waiting import wait_until
from harness.warm import SAYS_HOW_IT_STARTED, WARM, kill_rank, standbys, wait_for_standbys

PYTHON = ["python", "train.py"]
# Whoever imports it says so, and keeps what a package may read only once.
PACKAGE = """import os, sys
print("importing")
frozen = [dict(os.environ), list(sys.argv), list(sys.path), os.getcwd(), hash("text")]
"""
WAITS = """
print("up")
while os.environ["MUSTER_ATTEMPT"] == "1":
    time.sleep(0.1)
"""
PLAIN = "import os, time, package" + WAITS
SURROUNDINGS = f'''"""A docstring."""
from __future__ import annotations
import atexit, json, os, signal, sys, threading, time
import helper
{WAITS}
import fcntl  # A lone rank then has its probe, however short it has run.
main = sys.modules["__main__"]
print(json.dumps({{
    "frozen": helper.package.frozen,
    "now": [dict(os.environ), sys.argv, sys.path, os.getcwd(), repr(sys.flags), sys.warnoptions],
    "main": [__name__, globals().get("__file__"), __package__, sorted(vars(main)), __doc__],
    "helper": helper.attempt_on_disk,
    "threads": [threading.active_count(), repr(sys.getprofile())],
    "signals": [repr(signal.getsignal(it)) for it in (signal.SIGINT, signal.SIGTERM)],
    "process": [open(f"/proc/self/{{it}}").read() for it in ("comm", "oom_score_adj")],
    "files": len(os.listdir("/proc/self/fd")),
    "input": sys.stdin.read(),
}}))
atexit.register(print, "at exit")
def fail():
    raise ValueError("for good")
if os.environ["RANK"] == "0":
    fail()
'''
HELPER = """import logging, pathlib
log = logging.getLogger(__name__)
try:
    import package
except ImportError:
    package = None
attempt_on_disk = pathlib.Path("checkpoint").read_text()
"""
LIGHTNING = """import os, random, time
import lightning as L, torch
from lightning.pytorch.utilities import rank_zero_only

class Noise(torch.utils.data.Dataset):
    def __len__(self): return 16
    def __getitem__(self, index): return torch.randn(4) + random.random()

class Model(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)
    def configure_optimizers(self): return torch.optim.AdamW(self.parameters())
    def training_step(self, batch, index):
        while index == 2 and os.path.exists("hold"): time.sleep(0.1)
        return self.layer(batch + random.random()).pow(2).mean()

if __name__ == "__main__":
    rank_at_import = rank_zero_only.rank
    L.seed_everything(7, workers=True, verbose=False)
    start = ["spawn", "fork"][int(os.environ["RANK"])]
    data = torch.utils.data.DataLoader(Noise(), 2, num_workers=1, multiprocessing_context=start)
    model = Model()
    quiet = dict(logger=False, enable_checkpointing=False, enable_progress_bar=False)
    trainer = L.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=1, **quiet)
    trainer.fit(model, data)
    print("result", rank_at_import, trainer.global_rank, model.layer.weight.tolist())
"""


@pytest.fixture
def user(muster: Muster) -> Muster:
    """With one installed package."""
    muster.write("site-packages/package.py", PACKAGE)
    return muster.with_env(PYTHONPATH=muster.folder / "site-packages", PYTHONHASHSEED=5)


def start(user: Muster, script: str = PLAIN, **spec) -> str:
    user.write("train.py", script)
    command = {} if "shell" in spec else {"command": PYTHON}
    job = user.submit(**command | {"failurePolicy": WARM} | spec)
    user.wait_for_log(job, "] up", spec.get("ranksPerNode", 1) * spec.get("nodes", 1))
    return job


def restart(user: Muster, job: str, code: int = 0) -> Document:
    kill_rank(user.wait_for_phase(job, "Running"))
    user("wait", job, code=code)
    return user.status(job)


def log_of(status: Document, attempt: int, rank: int = 0) -> list[str]:
    log = Path(status["dir"], f"launches/1/attempt-{attempt}/rank-{rank}.log")
    return log.read_text().splitlines()


def wait_for_agent_to_say(user: Muster, job: str, text: str) -> None:
    log = Path(user.status(job)["dir"], "launches/1/muster.log")
    wait_until(lambda: text in log.read_text(), lambda: f"{text!r} in {log.read_text()}")


def assert_cold(status: Document, why: str) -> None:
    assert status["attempts"][1]["warm"] is False
    assert why in status["attempts"][1]["whyCold"]


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(["python", "-O", "-W", "ignore", "src/train.py", "-m", "a b"], id="script"),
        pytest.param(["python3", "-um", "src.train", "--rank=${rank.global}"], id="module"),
        pytest.param(["python", "-c", SURROUNDINGS, ""], id="text", marks=pytest.mark.slow),
        pytest.param(["python3.8", "src/train.py"], id="python-3.8", marks=pytest.mark.slow),
    ],
)
def test_a_script_cannot_tell_warm_from_cold(user: Muster, command: list[str]):
    if command[0] == "python3.8":
        command = [str(python_with_pytorch("2.4")), *command[1:]]
    user.write("src/train.py", SURROUNDINGS)
    user.write("helper.py", HELPER)
    user.write("src/helper.py", HELPER)

    def second_attempt(is_warm: bool) -> tuple[list[str], Document]:
        user.write("checkpoint", "early")
        job_file = user.job_file(command=command, failurePolicy=WARM | {"warmRestart": is_warm})
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        run = [user.program, "run", job_file]
        with user.popen(run, stdin=pipe, stdout=nowhere, stderr=pipe) as process:
            try:
                job = process.stderr.readline().split()[-1].decode()
                user.wait_for_log(job, "] up")
                waiting = wait_for_standbys(user, 1) if is_warm else []
                user.write("checkpoint", "late")
                kill_rank(user.status(job))
                process.communicate(b"typed")
            finally:
                process.kill()
        status = user.status(job)
        assert status["attempts"][1].get("warm") == (is_warm or None), status["attempts"]
        assert [it.pid for it in waiting] == ([status["ranks"][0]["pid"]] if is_warm else [])
        lines = log_of(status, 2)
        seen = json.loads(lines[2].replace(job, "JOB"))
        assert (seen["helper"], seen["input"]) == ("late", "typed")
        for variables in (seen["frozen"][0], seen["now"][0]):
            assert variables["TORCHELASTIC_RESTART_COUNT"] == "1"
            variables.update(MASTER_PORT="", MUSTER_AGENT="", MUSTER_PROBE_OWNER="")
        verdict = {name: status["verdict"].get(name) for name in ("reason", "location", "source")}
        return [*lines[:2], seen, *lines[3:]], verdict

    lines, verdict = second_attempt(is_warm=True)
    assert lines[:2] + lines[-2:] == ["importing", "up", "ValueError: for good", "at exit"]
    assert verdict["location"].endswith(" in fail")
    assert (lines, verdict) == second_attempt(is_warm=False)


def test_each_restart_on_each_node_has_new_standbys(user: Muster):
    script = PLAIN.replace('== "1"', '!= "3"')
    job = start(user, script, nodes=2, ranksPerNode=2, failurePolicy=WARM | {"maxRestarts": 2})
    for attempt in (2, 3):
        waiting = {it.pid for it in wait_for_standbys(user, 4)}
        kill_rank(user.status(job), attempt)
        user.wait_for_log(job, "] up", 4 * attempt)
        user.wait_for_status(
            job, lambda it, pids=waiting: {r.get("pid") for r in it["ranks"]} == pids
        )
    user("wait", job)
    status = user.status(job)
    assert [it.get("warm") for it in status["attempts"]] == [None, True, True]
    assert not status["warnings"]


def test_a_standby_that_is_slow_to_wake_is_not_unobserved(user: Muster):
    user.write("site-packages/libtorch_python.so", "as much of PyTorch as the agent looks for")
    user.write(
        "site-packages/package.py",
        "import mmap, os, sys, time\n"
        "file = open(os.path.dirname(__file__) + '/libtorch_python.so')\n"
        "library = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)\n"
        "class Slow:\n"
        "    def find_spec(*_): return None\n"
        "    def invalidate_caches(_): time.sleep(1.5)\n"
        "sys.meta_path.append(Slow())\n",
    )
    job = start(user, ranksPerNode=2)
    wait_for_standbys(user, 2)
    status = restart(user, job)
    assert status["attempts"][1]["warm"]
    assert not status["warnings"]


def test_standbys_are_no_leftovers_and_hide_none(user: Muster):
    ending = 'os.system("setsid sleep 600 &")\n'
    job = start(
        user,
        PLAIN.replace('os.environ["MUSTER_ATTEMPT"] == "1"', 'not os.path.exists("end")') + ending,
    )
    wait_for_standbys(user, 1)
    user.write("end", "")
    user("wait", job)
    assert not standbys(user)
    (warning,) = user.status(job)["warnings"]
    assert "sleep 600" in json.dumps(warning)
    assert "train.py" not in json.dumps(warning)


def test_a_standby_goes_with_its_agent(user: Muster):
    job = start(user)
    (standby,) = wait_for_standbys(user, 1)
    standby.parent().kill()
    user("wait", job)
    assert not standbys(user)
    assert_cold(user.status(job), "The node's agent has only just started.")


def test_a_quick_exit_is_placed(user: Muster):
    job = start(user, PLAIN + "raise SystemExit(3)\n")
    wait_for_standbys(user, 1)
    status = restart(user, job, code=1)
    assert status["attempts"][1]["warm"]
    assert status["ranks"][0]["exitCode"] == 3
    assert status["verdict"]["location"] == "train.py:5 in <module>"


@pytest.mark.parametrize(
    ("file", "text", "why"),
    [
        ("train.py", "print('new')", "train.py has changed"),
        ("own.py", "print('new')", "own.py has changed"),
        ("site-packages/package.py", "print('new')", "package.py has changed"),
        ("site-packages/other-1.0.dist-info/METADATA", "", "other-1.0.dist-info has been added"),
        ("package.py", "print('new')", "package.py has been added"),
    ],
)
def test_a_change_on_disk_makes_it_cold(user: Muster, file: str, text: str, why: str):
    user.write("own.py", "")
    job = start(user, "import own\n" + PLAIN)
    wait_for_standbys(user, 1)
    user.write(file, text)
    status = restart(user, job)
    assert_cold(status, why)
    assert ("new" in log_of(status, 2)) == bool(text)


@pytest.mark.parametrize(
    ("first", "package", "why"),
    [
        ("import os; os.environ['A'] = '1'", "", "train.py:1 runs before package is imported"),
        ("import sys; sys.path.append('lib')", "", "train.py:1 runs before package is imported"),
        ("import settings", "", "settings.py:2 runs before package is imported"),
        ("", "import settings", "an installed package imports settings.py"),
        ("", "import threading; threading.Timer(600, print, ()).start()", "starts the thread"),
        ("", "import subprocess; subprocess.Popen(['sleep', '600'])", "starts a process"),
        ("", "import torch.cuda", "an import initialises CUDA"),
        ("", "import os; assert os.environ['MUSTER_ATTEMPT'] == '1'", "raised AssertionError"),
    ],
)
def test_imports_that_are_in_doubt_make_it_cold(user: Muster, first: str, package: str, why: str):
    user.write("settings.py", "import os\nos.environ.setdefault('A', '1')\n")
    user.write("site-packages/package.py", package)
    user.write("site-packages/torch/__init__.py", "")
    user.write("site-packages/torch/cuda.py", "def is_initialized(): return True")
    job = start(user, f"{first}\n{PLAIN}os._exit(0)")
    wait_for_agent_to_say(user, job, why)
    assert_cold(restart(user, job, code=int("assert" in package)), why)


@pytest.mark.parametrize(
    ("fate", "why"),
    [
        (signal.SIGKILL, "Rank 1: its standby"),
        pytest.param(signal.SIGSTOP, "Rank 1: its standby did not answer.", marks=pytest.mark.slow),
    ],
)
def test_a_lost_standby_costs_only_its_own_ranks_warmth(user: Muster, fate: int, why: str):
    job = start(user, 'print("up")\n' + SAYS_HOW_IT_STARTED, ranksPerNode=2)
    standby = next(it for it in wait_for_standbys(user, 2) if it.environ()["RANK"] == "1")
    os.kill(standby.pid, fate)
    status = restart(user, job)
    assert_cold(status, why)
    assert [log_of(status, 2, rank)[1] for rank in (0, 1)] == ["standby 1", "fresh 1"]


def test_a_standby_that_is_not_ready_is_not_waited_for(user: Muster):
    blocks = "if b'STANDBY' in open('/proc/self/environ', 'rb').read():\n"
    user.write(
        "site-packages/package.py", blocks + "    open('began', 'w'); __import__('time').sleep(600)"
    )
    job = start(user)
    wait_until((user.folder / "began").exists, "the standby's import")
    assert_cold(restart(user, job), "its standby was still importing")


@pytest.mark.parametrize(
    ("spec", "why"),
    [
        ({"shell": "exec python train.py"}, "The job has `shell`"),
        ({"command": ["python", "-E", "-u", "train.py"]}, "Python is run with `-E`."),
    ],
)
def test_a_command_that_is_not_plainly_python_is_cold(user: Muster, spec: Document, why: str):
    assert_cold(restart(user, start(user, "import os, time" + WAITS, **spec)), why)


@pytest.mark.slow  # The agent gives a rank half a minute to show its probe.
def test_a_python_that_would_not_be_held_is_not_started(user: Muster):
    user.write("bin/python", '#!/bin/sh\necho >> starts\nexec python3 -E -u "$@"\n', 0o755)
    job = start(user, "import os, time" + WAITS, command=["bin/python", "train.py"])
    wait_for_agent_to_say(user, job, "does not load the probe")
    assert_cold(restart(user, job), "does not load the probe")
    assert (user.folder / "starts").read_text() == "\n\n"


@pytest.mark.slow
def test_a_package_that_joins_a_group_is_kept_out_of_the_running_world(user: Muster):
    joins = "import torch.distributed as dist; dist.init_process_group('gloo')"
    user.write("site-packages/package.py", joins)
    job = start(user)
    wait_for_agent_to_say(user, job, "joins a group")
    assert_cold(restart(user, job), "joins a group")


def test_pytorch_is_imported_early_with_what_it_loads_lazily(user: Muster):
    script = "import os, sys, time, torch\nprint('torch._dynamo' in sys.modules)" + WAITS
    job = start(user, script + "torch.optim.SGD([torch.ones(1, requires_grad=True)]).step()")
    wait_for_standbys(user, 1)
    status = restart(user, job)
    assert (log_of(status, 1)[-2], log_of(status, 2)[-2]) == ("False", "True")
    assert status["step"] == 1


@pytest.mark.slow
def test_mp_spawn_works_in_a_warm_rank(user: Muster):
    script = """import os, time, torch.multiprocessing as mp
def child(index): print("child", index, __name__)
if __name__ == "__main__":"""
    job = start(user, script + WAITS.replace("\n", "\n    ") + "mp.spawn(child)\n")
    wait_for_standbys(user, 1)
    status = restart(user, job)
    assert status["attempts"][1]["warm"]
    assert log_of(status, 2)[-2:] == ["up", "child 0 __mp_main__"]


@pytest.mark.slow
def test_lightning_trains_to_the_weights_of_a_cold_start(muster: Muster):
    muster.write("train.py", LIGHTNING)
    spec = {"command": PYTHON, "ranksPerNode": 2}
    cold = muster.run(**spec)

    hold = muster.write("hold", "")
    job = muster.submit(**spec, failurePolicy=WARM)
    waiting = wait_for_standbys(muster, 2)
    assert all(any("libtorch" in it.path for it in one.memory_maps()) for one in waiting)
    status = muster.status(job)
    os.kill(status["ranks"][0]["pid"], signal.SIGSTOP)  # Or it might finish before it is killed.
    hold.unlink()
    kill_rank(status)
    muster("wait", job)

    status = muster.status(job)
    assert status["attempts"][1]["warm"], status["attempts"]
    assert status["step"] == 4
    for rank in (0, 1):
        (result,) = [it for it in cold.lines_of(rank) if it.startswith("result")]
        assert result.startswith(f"result {rank} {rank} ")
        assert result in log_of(status, 2, rank)
