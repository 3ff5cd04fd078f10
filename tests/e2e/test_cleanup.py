"""However a job ends, no descendant lives on."""

import itertools
import os
import signal
from dataclasses import dataclass

import psutil
import pytest
from harness import Muster, Started, wait_until
from harness.scripts import until_exists

STRAYS = """
stray='trap "" TERM HUP INT; echo ready; exec sleep 600'
sh -c "$stray" &
(sh -c "$stray" &)
setsid -f sh -c "$stray"
"""
RANKS = 2


@dataclass
class Unruly:
    """A running job, each of whose ranks has a child, an orphan and a daemon that ignore TERM."""

    run: Started
    parts: dict[str, psutil.Process]


def start_unruly(muster: Muster, then: str = "sleep 600", grace: str = "1s") -> Unruly:
    file = muster.job_file(shell=STRAYS + then, nodes=RANKS, failurePolicy={"gracePeriod": grace})
    run = muster.start("run", file)
    muster.wait_for_log(run.id, "ready", times=3 * RANKS)
    rank = psutil.Process(muster.wait_for_phase(run.id, "Running")["ranks"][1]["pid"])
    parts = dict(zip(["agent", "watchdog", "leader", "run"], rank.parents(), strict=False))
    assert parts["run"].pid == run.process.pid
    return Unruly(run, parts)


def test_after_success_with_a_warning(muster: Muster):
    job = start_unruly(muster, until_exists("go"))
    muster.write("go", "")
    assert "warning (Leftovers)" in job.run.finish(0).err
    assert muster.marker.command_lines() == []
    [warning] = muster.status(job.run.id)["warnings"]
    assert "sleep 600" in warning["message"]


def test_after_failure(muster: Muster):
    job = start_unruly(muster, f"{until_exists('go$RANK')}; exit 1")
    muster.write("go1", "")
    job.run.finish(1)
    assert muster.marker.command_lines() == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT], ids=str)
def test_after_a_signal_to_run(muster: Muster, number: int):
    job = start_unruly(muster)
    job.run.process.send_signal(number)
    job.run.finish(130)
    assert muster.marker.command_lines() == []
    assert muster.status(job.run.id)["phase"] == "Cancelled"


def test_a_second_ctrl_c_skips_the_grace_period(muster: Muster):
    job = start_unruly(muster, "trap '' TERM; sleep 600", grace="1h")
    job.run.process.send_signal(signal.SIGINT)
    muster.wait_for_status(job.run.id, lambda status: "Stopping" in status["message"])
    assert muster.marker.command_lines().count("sleep 600") >= 3 * RANKS
    job.run.process.send_signal(signal.SIGINT)
    job.run.finish(130)
    assert muster.marker.command_lines() == []


@pytest.mark.parametrize(("options", "grace"), [([], "1s"), (["--force"], "1h")])
def test_after_cancel(muster: Muster, options: list[str], grace: str):
    job = start_unruly(muster, grace=grace)
    muster("cancel", job.run.id, *options)
    assert "sleep 600" not in muster.marker.command_lines()
    job.run.finish(130)
    assert muster.marker.command_lines() == []


def test_after_sigkill_of_run(muster: Muster):
    job = start_unruly(muster, grace="1h")
    job.run.process.kill()
    muster.marker.wait_until_none()
    status = muster.status(job.run.id)
    assert status["phase"] == "Cancelled"
    assert "`muster run` was killed" in status["message"]


@pytest.mark.parametrize(
    "victims", ["agent", "watchdog", "leader", "leader agent", "leader watchdog", "watchdog agent"]
)
def test_after_sigkill_of_musters_own_processes(muster: Muster, victims: str):
    job = start_unruly(muster)
    doomed = [job.parts[name] for name in victims.split()]
    # Frozen first, so that none can react to another's death.
    for process in doomed:
        process.suspend()
    for process in reversed(doomed):
        process.kill()
    job.run.finish(1)
    assert muster.marker.command_lines() == []
    assert muster.status(job.run.id)["verdict"]["reason"] == "NodeLost"


@pytest.mark.skipif(os.geteuid() != 0, reason="attaching strace may need root")
@pytest.mark.parametrize(
    ("first", "second"), list(itertools.permutations(["agent", "watchdog", "leader"], 2))
)
def test_when_a_second_part_is_killed_while_it_cleans_up(muster: Muster, first, second):
    job = start_unruly(muster)
    injection = ["-e", "trace=kill", "-e", "inject=kill:signal=KILL:when=2"]
    tracer = muster.start_program(["strace", *injection, "-p", job.parts[second].pid])
    tracer.wait_for_text("attached")
    job.parts[first].kill()
    job.run.finish(1)
    tracer.finish(code=None)
    assert muster.marker.command_lines() == []
    assert muster.status(job.run.id)["verdict"]["reason"] == "NodeLost"


def test_a_restart_begins_with_nothing_left_of_the_attempt_before(muster: Muster):
    first = (
        f"setsid -f sh -c 'trap \"\" TERM; echo $$ >p; mv p pid; sleep 600'; {until_exists('pid')}"
    )
    script = f"if [ -e pid ]; then ! kill -0 $(cat pid); else {first}; false; fi"
    result = muster.run(shell=script, failurePolicy={"maxRestarts": 1, "gracePeriod": "1s"})
    assert muster.status(result.id)["restarts"] == 1


def test_a_job_whose_directory_is_deleted_stops(muster: Muster):
    job = muster.submit(command=["sleep", "600"])
    folder = muster.wait_for_phase(job, "Running")["dir"]
    # The leader may be writing a file in it.
    wait_until(lambda: muster.execute(["rm", "-r", folder], code=None).code == 0, "its deletion")
    muster.marker.wait_until_none()
