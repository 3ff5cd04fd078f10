"""Faults of muster's own parts, and between them."""

import json
import signal

import psutil
import pytest
from harness import Muster, Server, wait_until
from harness.scripts import until_exists

# Fails if any process of an earlier attempt still holds the lock.
ALONE = 'exec 9>"lock$RANK"; flock -n 9 || exit 99; echo up; [ "$MUSTER_ATTEMPT" = 2 ] || sleep 600'


def parts_above(pid: int) -> dict[str, psutil.Process]:
    return dict(zip(["agent", "watchdog", "leader"], psutil.Process(pid).parents(), strict=False))


def start(muster: Muster, **policy) -> tuple[str, dict[str, psutil.Process]]:
    job = muster.submit(shell=ALONE, nodes=2, failurePolicy={"nodeTimeout": "3s"} | policy)
    muster.wait_for_log(job, "up", 2)
    return job, parts_above(muster.wait_for_phase(job, "Running")["ranks"][1]["pid"])


@pytest.mark.parametrize(
    ("victims", "number"),
    [
        ("agent", signal.SIGKILL),
        ("watchdog", signal.SIGKILL),
        ("agent", signal.SIGSTOP),
        ("agent watchdog", signal.SIGSTOP),
        ("leader", signal.SIGSTOP),
    ],
)
def test_a_job_with_restarts_outlives(muster: Muster, victims: str, number: int):
    job, parts = start(muster, maxRestarts=1)
    for victim in victims.split():
        parts[victim].send_signal(number)
    muster("wait", job)
    status = muster.status(job)
    assert status["restarts"] == 1
    assert status["attempts"][0]["verdict"]["reason"] == "NodeLost"


@pytest.mark.parametrize("victims", ["leader", "leader agent", "leader watchdog"])
def test_a_frozen_leader_has_a_deadline_and_a_verdict(muster: Muster, victims: str):
    job, parts = start(muster)
    for victim in victims.split():
        parts[victim].suspend()
    muster("wait", job, code=1)
    verdict = muster.status(job)["verdict"]
    assert verdict["reason"] == "NodeLost"
    causes = ["heard nothing from the job's leader for `nodeTimeout`"]
    if "agent" in victims:
        causes.append("(node 1) was stopped, and silent for 3s")
    assert any(cause in verdict["message"] for cause in causes), verdict
    assert muster.marker.command_lines() == []


@pytest.mark.slow
def test_the_account_of_a_quiet_job_outlives_its_leader(muster: Muster):
    job, parts = start(muster)
    report = muster.home / "jobs" / job / "launches/1/status.json"

    def recorded(status: dict) -> float:
        return status["timeSpent"]["trainingSeconds"]

    wait_until(lambda: recorded(json.loads(report.read_text())["status"]) > 20, "a refresh")
    parts["leader"].kill()
    muster("wait", job, code=1)
    assert recorded(muster.status(job)) > 20


def test_a_signal_to_an_agent_is_not_answered_with_a_restart(muster: Muster):
    job, parts = start(muster, maxRestarts=1)
    parts["agent"].terminate()
    muster("wait", job, code=1)
    assert muster.status(job)["restarts"] == 0


@pytest.mark.parametrize("fault", [signal.SIGSTOP, signal.SIGKILL], ids=str)
def test_a_job_restarts_and_ends_while_its_controller_is_away(
    muster: Muster, server: Server, fault: int
):
    shell = f'{until_exists("go")}; [ "$MUSTER_ATTEMPT" = 2 ]'
    job = server.submit(shell=shell, failurePolicy={"maxRestarts": 1})
    muster.wait_for_phase(job, "Running")
    server.command.process.send_signal(fault)
    muster.write("go", "")
    muster("wait", job)
    wait_until(lambda: len(muster.marker.processes()) <= 1, "the leader to go")
    if fault == signal.SIGSTOP:
        server.command.process.send_signal(signal.SIGCONT)
    else:
        server.kill()
        server.start()
    status = server.get(f"/v1/jobs/{job}").json()["status"]
    assert (status["phase"], status["restarts"]) == ("Succeeded", 1)


def test_logs_are_capped_and_keep_their_start_and_end(muster: Muster):
    job = muster.submit(command=["seq", "1000000"], logLimit="1Mi")
    muster("wait", job)
    folder = muster.home / "jobs" / job / "launches/1/attempt-1"
    assert 1 << 19 < sum(path.stat().st_size for path in folder.iterdir()) <= 1 << 20

    lines = muster("logs", job, "--rank", 0).out.splitlines()
    [gap] = [index for index, line in enumerate(lines) if not line.isdigit()]
    assert "logLimit" in lines[gap]
    assert lines[:gap] == [str(number) for number in range(1, gap + 1)]
    assert lines[gap + 1 :] == [str(number) for number in range(int(lines[gap + 1]), 1000001)]
    for count in (0, 1, 50000):
        tail = muster("logs", job, "--rank", 0, "--tail", count).out.splitlines()
        assert tail == lines[len(lines) - count :]


def test_a_follower_loses_nothing_where_a_log_goes_on_in_its_next_part(muster: Muster):
    result = muster.run(command=["seq", "130000"], logLimit="1Mi")
    assert (muster.home / "jobs" / result.id / "launches/1/attempt-1/rank-0.log.2").exists()
    assert result.lines_of(0) == [str(number) for number in range(1, 130001)]
