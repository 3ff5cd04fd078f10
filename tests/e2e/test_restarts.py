"""Which failures are retried, and where a job's time goes."""

from datetime import datetime

import pytest
from harness import Document, Muster
from harness.scripts import until_exists

REPORTS = """import json, os, socket, sys, time
agent = socket.socket(socket.AF_UNIX)
agent.connect("\\0" + os.environ["MUSTER_AGENT"][1:])
def report(step):
    line = {"v": 1, "rank": int(os.environ["RANK"]), "step": step}
    agent.sendall(json.dumps(line).encode() + b"\\n")
def await_file(name):
    while not os.path.exists(name):
        time.sleep(0.02)
attempt = int(os.environ["MUSTER_ATTEMPT"])
"""
TRAINS_AND_RAISES = """import os, sys, torch
weight = torch.zeros(1, requires_grad=True)
optimizer = torch.optim.SGD([weight], lr=0.1)
for step in range(5):
    optimizer.step()
if sys.argv[1:]:
    torch.save(weight, sys.argv[1])
if os.environ["MUSTER_ATTEMPT"] != "3":
    raise ValueError("a bad batch")
"""
USES = ["queued", "starting", "training", "stalled", "restarting"]


def run(muster: Muster, script: str, *arguments: str, code: int, **policy) -> Document:
    muster.write("train.py", script)
    policy = {"maxRestarts": 4, "backoff": "0s"} | policy
    command = ["python", "train.py", *arguments]
    return muster.status(muster.run(command=command, failurePolicy=policy, code=code).id)


def seconds_between(status: Document, first: str, last: str) -> float:
    start, end = (datetime.fromisoformat(status[name]) for name in (first, last))
    return (end - start).total_seconds()


def test_the_same_error_at_the_same_step_is_tried_twice(muster: Muster):
    status = run(muster, TRAINS_AND_RAISES, code=1)
    assert [attempt["step"] for attempt in status["attempts"]] == [5, 5]
    assert "the same error came twice at step 5" in status["notRestarted"]
    assert status["notRestarted"] in status["message"]
    assert status["notRestarted"] in muster("why", status["id"]).out
    assert status["verdict"]["location"] == "train.py:9 in <module>"


@pytest.mark.slow
def test_a_checkpoint_that_pytorch_saves_anywhere_is_progress(muster: Muster):
    assert run(muster, TRAINS_AND_RAISES, "elsewhere.pt", code=0)["restarts"] == 2


@pytest.mark.parametrize(("file", "restarts"), [("state.bin", 4), ("metrics.csv", 1)])
def test_a_file_in_the_checkpoint_folder_is_progress_unless_it_is_a_log(
    muster: Muster, file: str, restarts: int
):
    write = f"open(os.environ['MUSTER_CHECKPOINT_DIR'] + '/{file}', 'a').write('x')"
    status = run(muster, f"{REPORTS}\nreport(5); {write}; raise ValueError('x')", code=1)
    assert status["restarts"] == restarts


@pytest.mark.parametrize(
    "shell",
    [
        "pythn train.py",
        "python missing.py",
        "python -m missing",
        "python -c 'import argparse; argparse.ArgumentParser().parse_args()' --lr",
    ],
)
def test_a_bad_command_is_not_retried(muster: Muster, shell: str):
    result = muster.run(shell=shell, failurePolicy={"maxRestarts": 3}, code=1)
    assert muster.status(result.id)["restarts"] == 0
    assert "It was not restarted: a command that cannot run" in result.err


def test_rules_by_exit_code_and_reason(muster: Muster):
    rules = [
        {"action": "RestartAndIgnoreMaxRestarts", "onExitCodes": [75]},
        {"action": "Fail", "onReasons": ["RankKilled"]},
    ]
    script = f"{REPORTS}\nsys.exit([75, 3, 75][attempt - 1]) if attempt < 4 else os.abort()"
    status = run(muster, script, code=1, rules=rules, maxRestarts=2)
    assert (status["restarts"], status["uncountedRestarts"]) == (3, 2)
    assert "`failurePolicy.rules[1]` says to fail" in status["notRestarted"]


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ({"action": "Fail"}, "does not say which failures"),
        ({"action": "Restart", "onExitCodes": [1]}, "`maxRestarts`, which is 0"),
        ({"action": "Fail", "onExitCodes": [-9]}, "SIGKILL is 137"),
        ({"action": "Fail", "onReasons": ["Preempted"]}, "maxDisruptions"),
        ({"action": "Fail", "onReasons": ["OutOfMemroy"]}, "OutOfMemory"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(muster: Muster, rule: Document, complaint: str):
    error = muster.run(command=["true"], failurePolicy={"rules": [rule]}, code=2).err
    assert "spec.failurePolicy.rules[0]" in error
    assert complaint in error


def test_a_job_that_backs_off_says_so_and_can_be_cancelled(muster: Muster):
    job = muster.submit(command=["false"], failurePolicy={"maxRestarts": 3, "backoff": "1h"})
    status = muster.wait_for_status(job, lambda status: "after a pause of 1h" in status["message"])
    assert (status["phase"], status["timeSpent"]["current"]) == ("Restarting", "restarting")
    muster("cancel", job)
    assert muster.status(job)["restarts"] == 1


def test_every_second_of_a_job_is_accounted_for(muster: Muster):
    muster.write(
        "train.py",
        f"""{REPORTS}
await_file(f"begin{{attempt}}")
report(attempt)
await_file(f"end{{attempt}}")
sys.exit(attempt == 1)""",
    )
    job = muster.submit(command=["python", "train.py"], failurePolicy={"maxRestarts": 1})

    def wait_until_spent(use: str, least: float) -> None:
        muster.wait_for_status(job, lambda status: status["timeSpent"][f"{use}Seconds"] >= least)

    wait_until_spent("training", 0.5)
    muster.write("begin1", "")
    wait_until_spent("starting", 0.5)
    wait_until_spent("training", 0.2)
    muster.write("end1", "")
    trained = muster.wait_for_status(job, lambda status: status["restarts"] == 1)["timeSpent"]
    wait_until_spent("training", trained["trainingSeconds"] + 0.5)
    muster.write("begin2", "")
    wait_until_spent("restarting", 0.5)
    muster.write("end2", "")
    muster("wait", job)

    status = muster.status(job)
    spent = {use: status["timeSpent"][f"{use}Seconds"] for use in USES}
    whole = seconds_between(status, "submitTime", "completionTime")
    assert sum(spent.values()) == pytest.approx(whole, abs=0.01)
    share = spent["training"] / (whole - spent["queued"])
    assert status["timeSpent"]["usefulShare"] == pytest.approx(share, abs=0.01)
    assert "current" not in status["timeSpent"]
    for text in (muster("why", job).out, muster("status", job).out):
        assert all(word in text for word in ("% useful", "starting", "restarting"))


def test_a_stall_is_booked_from_its_start(muster: Muster):
    job = muster.submit(shell="kill -STOP $$", failurePolicy={"stallWarning": "2s"})
    status = muster.wait_for_status(job, lambda status: status["warnings"])
    assert status["timeSpent"]["current"] == "stalled"
    assert status["timeSpent"]["stalledSeconds"] >= 2
    muster("cancel", job, "--force")


@pytest.mark.usefixtures("gpus")
def test_waiting_for_gpus_is_queue_time(muster: Muster):
    holder = muster.submit(shell=until_exists("go"), gpusPerRank=4)
    muster.wait_for_phase(holder, "Running")
    job = muster.submit(command=["true"], gpusPerRank=1)
    muster.wait_for_status(job, lambda status: status["timeSpent"]["queuedSeconds"] >= 0.5)
    muster.write("go", "")
    muster("wait", job)
    assert muster.status(job)["timeSpent"]["queuedSeconds"] >= 0.5
