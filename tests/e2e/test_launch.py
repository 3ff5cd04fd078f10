"""`muster.launch`, from a script and from a notebook."""

import sys

import pytest
from harness import BIN, ROOT, Muster

SCRIPT = """import os, sys
from dataclasses import dataclass
import muster

@dataclass
class Answer:
    rank: int
    value: float

def train(lr, scale=1):
    if lr < 0 and os.environ["RANK"] == "1":
        raise ValueError("lr is negative")
    if lr == 0:
        sys.exit(0)
    return Answer(int(os.environ["RANK"]), lr * scale)

if __name__ == "__main__":
    results = muster.launch(train, args=(0.5,), kwargs={"scale": 4}, nodes=2, ranks_per_node=2)
    print(results == [Answer(rank, 2.0) for rank in range(4)])
    try:
        muster.launch(train, args=(-1,), ranks_per_node=2, quiet=True)
    except muster.JobFailed as error:
        print(error.verdict.reason, error.verdict.culprits, error.verdict.location)
    for wrong in ({"args": (0,)}, {"args": (sys.stdin,)}, {"shell": "x"}, {"backend": "ssh"}):
        try:
            muster.launch(train, quiet=True, **wrong)
        except muster.MusterError as error:
            print(error)
"""
CELL = """import muster

def train(skips):
    import torch, torch.distributed as dist
    dist.init_process_group("gloo")
    value = torch.tensor([dist.get_rank() + 1.0])
    print("rank", dist.get_rank(), "has started")
    if skips and dist.get_rank() == 1:
        dist.barrier()
    else:
        dist.all_reduce(value)
    dist.destroy_process_group()
    return value.item() * (int(__import__("os").environ["RANK"]) + 1)
"""
NOTEBOOK = """import sys
from jupyter_client.manager import start_new_kernel

def show(message):
    content = message["content"]
    print(content.get("text") or content.get("evalue") or content.get("data", ""))

manager, client = start_new_kernel(startup_timeout=120)
try:
    for cell in sys.argv[1:]:
        client.execute_interactive(cell, output_hook=show)
finally:
    client.stop_channels()
    manager.shutdown_kernel()
"""


@pytest.fixture
def user(muster: Muster) -> Muster:
    (muster.folder / "tmp").mkdir()
    return muster.with_env(
        PYTHONPATH=f"{ROOT / 'worker/python'}:{muster.folder / 'hiding'}",
        PATH=f"{BIN}:{muster.env['PATH']}",
        TMPDIR=muster.folder / "tmp",
        IPYTHONDIR=muster.folder / "ipython",
        JUPYTER_RUNTIME_DIR=muster.folder / "jupyter",
        PYTEST_CURRENT_TEST=None,  # A kernel would not pass its children's output on.
    )


def hide_cloudpickle(user: Muster) -> None:
    user.write("hiding/cloudpickle.py", "raise ImportError")


@pytest.mark.parametrize("has_cloudpickle", [True, False])
def test_a_script_gets_each_ranks_result_or_the_verdict(user: Muster, has_cloudpickle):
    if not has_cloudpickle:
        hide_cloudpickle(user)
    lines = user.execute([sys.executable, user.write("search.py", SCRIPT)]).out.splitlines()
    assert lines[:2] == ["True", "RankFailed [1] search.py:12 in train"]
    assert lines[2].endswith("rank 0 exited before its function returned")
    assert lines[3].startswith("the call cannot be sent to the ranks")
    assert "leave `shell` out" in lines[4]
    assert "use muster.run" in lines[5]
    assert not list((user.folder / "tmp").iterdir())


def test_without_cloudpickle_it_says_what_to_do(user: Muster):
    hide_cloudpickle(user)
    unnamed = "import muster; muster.launch(lambda: 1)"
    assert "pip install cloudpickle" in user.execute([sys.executable, "-c", unnamed], 1).err
    unguarded = user.write("search.py", "import muster\ndef train(): pass\nmuster.launch(train)")
    assert 'under `if __name__ == "__main__":`' in user.execute([sys.executable, unguarded], 1).err
    assert len(user.job_ids()) == 1


def test_a_notebook_gets_results_output_and_a_hangs_line(user: Muster):
    calls = [f"muster.launch(train, args=({skips},), ranks_per_node=2)" for skips in (False, True)]
    out = user.execute([sys.executable, "-c", NOTEBOOK, CELL, *calls]).out
    assert "{'text/plain': '[3.0, 6.0]'}" in out
    assert "[rank 1] rank 1 has started" in out
    failed = [it for it in map(user.status, user.job_ids()) if it["phase"] == "Failed"]
    assert [it["verdict"]["reason"] for it in failed] == ["CollectiveMismatch"]
    assert failed[0]["verdict"]["source"] in ("dist.barrier()", "dist.all_reduce(value)")
    assert f"{failed[0]['id']}: Failed: " in out
    assert not list((user.folder / "tmp").rglob("*.py"))
