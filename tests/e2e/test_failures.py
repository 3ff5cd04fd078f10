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
EXITS_0_ON_TERM = "trap 'echo saved; exit 0' TERM; echo ready; sleep 600 & wait"


def verdict_of(muster: Muster, **spec) -> Document:
    result = muster.run(code=1, **spec)
    status = muster.status(result.id)
    assert status["phase"] == "Failed"
    assert status["verdict"]["message"] in result.err
    assert status["verdict"]["hint"]
    return status["verdict"]


def test_an_exit_code_names_the_rank_and_its_last_output(muster: Muster):
    script = on_rank(3, "echo loading; echo no such dataset >&2; exit 3")
    verdict = verdict_of(muster, shell=script, nodes=2, ranksPerNode=2)
    assert (verdict["reason"], verdict["culprits"]) == ("RankFailed", [3])
    assert "exited with code 3" in verdict["message"]
    assert verdict["evidence"][0]["lines"] == ["loading", "no such dataset"]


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
    [("pythn", "not found in PATH"), ("./plain.sh", "chmod +x"), ("./dos.sh", "Windows")],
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


def test_exit_0_after_a_cancel_is_no_success(muster: Muster):
    job = muster.submit(shell=EXITS_0_ON_TERM)
    muster.wait_for_log(job, "ready")
    muster("cancel", job)
    status = muster.status(job)
    assert status["phase"] == "Cancelled"
    assert "verdict" not in status
    assert "saved" in muster("logs", job).out


def test_the_time_limit_is_a_failure_with_no_restart(muster: Muster):
    verdict = verdict_of(
        muster, shell=EXITS_0_ON_TERM, timeLimit="2s", failurePolicy={"maxRestarts": 1}
    )
    assert verdict["reason"] == "TimeLimit"
    assert muster.status("job")["restarts"] == 0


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


def test_restarts_keep_the_port_and_checkpoints_and_each_attempts_verdict(muster: Muster):
    log = 'echo "$TORCHELASTIC_RESTART_COUNT $MASTER_PORT" >>"$MUSTER_CHECKPOINT_DIR/seen"'
    script = on_rank(1, f'{log}; echo tried; [ "$TORCHELASTIC_RESTART_COUNT" = 2 ]', "true")
    result = muster.run(
        shell=script, nodes=2, checkpointDir="ckpt", failurePolicy={"maxRestarts": 5}
    )
    status = muster.status(result.id)
    port = status["master"]["port"]
    assert (muster.folder / "ckpt/seen").read_text() == f"0 {port}\n1 {port}\n2 {port}\n"
    assert (status["phase"], status["restarts"]) == ("Succeeded", 2)
    assert "verdict" not in status
    assert [it.get("verdict", {}).get("culprits") for it in status["attempts"]] == [[1], [1], None]
    assert result.lines_of(1) == muster("logs", result.id).lines_of(1) == ["tried"] * 3


def test_restarts_run_out(muster: Muster):
    verdict = verdict_of(muster, shell="echo tried; false", failurePolicy={"maxRestarts": 2})
    assert verdict["reason"] == "RankFailed"
    assert muster("logs", "job").lines_of(0) == ["tried"] * 3
