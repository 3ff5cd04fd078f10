"""Verdicts, limits and restarts."""

import psutil
import pytest
from harness import Document, Muster
from harness.scripts import on_rank, until_exists

RAISES = """import json, os, time
def load():
    return json.loads("{")
if os.environ["RANK"] == "1":
    load()
time.sleep(600)
"""


def verdict_of(muster: Muster, **spec) -> Document:
    result = muster.run(code=1, **spec)
    status = muster.status(result.id)
    assert status["phase"] == "Failed"
    assert status["verdict"]["message"] in result.err
    assert status["verdict"]["hint"]
    return status["verdict"]


@pytest.mark.parametrize("signal", ["SIGSEGV", "SIGKILL", "SIGTERM"])
def test_a_signal_is_named(muster: Muster, signal: str):
    verdict = verdict_of(muster, shell=on_rank(1, f"kill -s {signal} $$"), ranksPerNode=2)
    assert (verdict["reason"], verdict["culprits"]) == ("RankKilled", [1])
    assert signal in verdict["message"]


def test_an_exception_gives_the_users_own_line(muster: Muster):
    muster.write("train.py", RAISES)
    verdict = verdict_of(muster, command=["python", "train.py"], ranksPerNode=2)
    assert (verdict["reason"], verdict["culprits"]) == ("RankFailed", [1])
    assert (verdict["location"], verdict["source"]) == (
        "train.py:3 in load",
        'return json.loads("{")',
    )
    assert "JSONDecodeError" in verdict["message"]


@pytest.mark.parametrize(
    ("program", "advice"),
    [("./plain.sh", "chmod +x"), ("./dos.sh", "Windows")],
)
def test_a_program_that_cannot_start_is_not_retried(muster: Muster, program: str, advice: str):
    muster.write("plain.sh", "#!/bin/sh\n")
    muster.write("dos.sh", "#!/bin/sh\r\n", 0o755)
    verdict = verdict_of(
        muster, command=[program], ranksPerNode=2, failurePolicy={"maxRestarts": 3}
    )
    assert (verdict["reason"], verdict["culprits"]) == ("LaunchFailed", [0, 1])
    assert advice in verdict["message"] + verdict["hint"]
    assert muster.status("job")["restarts"] == 0


def test_a_checkpoint_folder_that_cannot_be_made_is_named(muster: Muster):
    muster.write("file", "")
    verdict = verdict_of(muster, command=["true"], checkpointDir="file/ckpt")
    assert verdict["reason"] == "LaunchFailed"
    assert f"{muster.folder}/file" in verdict["message"]


def test_a_rank_that_finishes_early_ends_nothing(muster: Muster):
    job = muster.submit(shell=on_rank(0, "true", until_exists("go")), ranksPerNode=2)
    muster.wait_for_status(
        job, lambda status: [rank["phase"] for rank in status["ranks"]] == ["Succeeded", "Running"]
    )
    muster.write("go", "")
    muster("wait", job)


def test_a_frozen_agent_is_a_lost_node(muster: Muster):
    job = muster.submit(command=["sleep", "600"], nodes=2, failurePolicy={"nodeTimeout": "3s"})
    ranks = muster.wait_for_phase(job, "Running")["ranks"]
    psutil.Process(ranks[1]["pid"]).parent().suspend()
    muster("wait", job, code=1)
    verdict = muster.status(job)["verdict"]
    assert (verdict["reason"], verdict["culprits"]) == ("NodeLost", [1])
    assert "silent for 3s" in verdict["message"]
    assert muster.marker.command_lines() == []


def test_an_agent_that_loses_its_leader_kills_its_ranks(muster: Muster):
    job = muster.submit(command=["sleep", "600"], failurePolicy={"nodeTimeout": "3s"})
    rank = psutil.Process(muster.wait_for_phase(job, "Running")["ranks"][0]["pid"])
    leader = rank.parents()[2]
    leader.suspend()
    rank.wait(60)
    leader.resume()
    muster("wait", job, code=1)
    assert muster.status(job)["verdict"]["reason"] == "NodeLost"
