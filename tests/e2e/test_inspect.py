"""`muster inspect`, on jobs under plain torchrun."""

import json
import os
import re
import shutil
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest
from harness import ROOT, Muster
from harness.waiting import wait_until

DRILL = ROOT / "tests/drill"
QUICK = ("dataloader-worker-deadlock.py", "rank-frozen-by-sigstop.py")
STALLS = [
    pytest.param(
        DRILL / folder / case["file"],
        case,
        id=case["file"],
        marks=[] if case["file"] in QUICK else [pytest.mark.slow],
    )
    for folder in ("cases", "reports")
    for case in json.loads((DRILL / folder / "cases.json").read_text())
    if case["expect"] == "stalls" and (folder == "cases" or case["file"].startswith("worker-"))
]
PAUSES = """import os, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
if dist.get_rank() == 1:
    open("paused", "w").close()
    while not os.path.exists("go"): time.sleep(0.1)
dist.barrier()
open("moving", "w").close()
stop = torch.zeros(1)
while not stop:
    time.sleep(0.2 * dist.get_rank())
    stop.fill_(os.path.exists("stop"))
    dist.all_reduce(stop)
dist.destroy_process_group()
"""


def torchrun(muster: Muster, script: str, ranks: int = 2):
    muster.write("train.py", script)
    options = ["--nproc-per-node", ranks, "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    command = ["torchrun", *options, "--local-addr=127.0.0.1", "train.py"]
    return muster.with_env(TMPDIR=muster.folder).start_program(command)


def inspect(muster: Muster, pid: int, *options: str):
    start = time.monotonic()
    result = muster("inspect", pid, "-o", "json", *options, code=None)
    print(f"inspect took {time.monotonic() - start:.1f} s: {result.out}{result.err}")
    return json.loads(result.out or "{}")


@pytest.mark.parametrize(("script", "case"), STALLS)
def test_a_stall_is_named(muster: Muster, script: Path, case):
    text = script.read_text()
    line = text[: text.index("  # here")].count("\n") + 1
    job = torchrun(muster, text + "open('finished', 'w').close()\n", case["ranks"])

    def look():
        seen = inspect(muster, job.process.pid)
        location = seen.get("verdict", {}).get("location", "")
        return seen if re.search(rf"train\.py:{line}\b", location) else None

    try:
        seen = wait_until(look, "the stuck line")
        verdict = seen["verdict"]
        assert (verdict["reason"], verdict["culprits"]) == (case["reason"], case["culprits"])
        assert all(word in verdict["message"] for word in case.get("mention", []))
        # Where a thread blocks one rank's exit, the other may have gone by now.
        for rank in (it for it in seen["ranks"] if it["rank"] in case["culprits"]):
            is_frozen = "sigstop" in case["file"] and rank["rank"] == 1
            assert (psutil.Process(rank["pid"]).status() == "stopped") == is_frozen
        if "sigstop" in case["file"]:
            os.kill(seen["ranks"][1]["pid"], signal.SIGCONT)
            job.finish(code=None)  # gloo's threads may abort a Python that is exiting.
            assert (muster.folder / "finished").exists()
    finally:
        muster.marker.kill_all()


def test_a_job_goes_on_unharmed_and_then_gets_no_verdict(muster: Muster):
    job = torchrun(muster, PAUSES)
    wait_until((muster.folder / "paused").exists, "rank 1 to pause")
    seen = wait_until(lambda: (it := inspect(muster, job.process.pid)).get("verdict") and it, "it")
    assert (seen["verdict"]["culprits"], seen["verdict"]["location"]) == (
        [1],
        "train.py:5 in <module>",
    )
    assert seen["ranks"][0]["state"] == "waiting in barrier"
    muster.write("go", "")
    wait_until((muster.folder / "moving").exists, "the steps")
    moving = inspect(muster, seen["ranks"][1]["pid"])
    assert [it["pid"] for it in moving["ranks"]] == [it["pid"] for it in seen["ranks"]]
    assert "verdict" not in moving
    muster.write("stop", "")
    job.finish()


def test_native_frames_and_what_is_missing(muster: Muster):
    muster.write("train.py", "import time\nprint('ready', flush=True)\ntime.sleep(600)\n")
    job = muster.start_program([os.path.realpath(sys.executable), "train.py"])
    job.wait_for_text("ready")
    try:
        assert "nanosleep" in muster("inspect", job.process.pid, "--native").out
        refusing = "#!/bin/sh\necho 'Permission Denied: Try running again' >&2; exit 1\n"
        folder = muster.write("bin/py-spy", refusing, 0o755).parent
        refused = muster.with_env(PATH=folder)("inspect", job.process.pid, code=1)
        assert re.search("cannot read the stacks of rank 0: .*ptrace", refused.err)
    finally:
        job.process.kill()


def test_what_is_no_job_is_refused(muster: Muster):
    assert "not the id of a process" in muster("inspect", "train-k3f9a", code=2).err
    sleeper = muster.start_program([shutil.which("sleep"), "600"]).process
    assert "is no Python" in muster("inspect", sleeper.pid, code=2).err
    sleeper.kill()
    sleeper.wait()
    assert "no process" in muster("inspect", sleeper.pid, code=2).err
