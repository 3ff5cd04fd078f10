"""The Python client, and the examples that use it."""

import sys

import pytest
from harness import BIN, ROOT, Muster, wait_until

EXAMPLES = ROOT / "examples/sweep"


@pytest.fixture
def user(muster: Muster) -> Muster:
    return muster.with_env(PYTHONPATH=ROOT / "worker/python", PATH=f"{BIN}:{muster.env['PATH']}")


def test_run_submit_wait_and_cancel(user: Muster):
    file = user.job_file(shell="echo ${params.text} loss=${params.x}", params={"x": 1, "text": ""})
    script = f"""
import muster

job = muster.run({str(file)!r}, params={{"x": 2, "text": "[a"}}, ranks_per_node=2, check=True)
print(job.phase, job.metrics, job.history("loss"), job.checkpoint_dir.is_dir())
failed = muster.wait(muster.submit(shell="exit 3", name="bad"))
print(failed.succeeded, failed.verdict.reason, failed.verdict.culprits)
print(muster.cancel(muster.submit(command=["sleep", "600"])).phase)
for call in (
    lambda: muster.wait("bad", check=True),
    lambda: muster.run(command=["true"], rankPerNode=2),
    lambda: muster.wait("nothing"),
):
    try:
        call()
    except muster.MusterError as error:
        print(type(error).__name__, error)
"""
    out = user.execute([sys.executable, "-c", script]).out
    assert "[rank 1] [a loss=2\n" in out
    assert "Succeeded {'loss': 2} [2] True\nFalse RankFailed [0]\nCancelled\nJobFailed bad-" in out
    assert "did you mean `ranksPerNode`?" in out
    assert "there is no job `nothing`" in out


def test_a_run_stops_with_the_program_that_started_it(user: Muster):
    script = "import muster; muster.run(shell='touch up; sleep 600', quiet=True)"
    program = user.start_program([sys.executable, "-c", script])
    wait_until((user.folder / "up").exists, "the job to start")
    program.process.kill()
    user("wait", "job", code=130)


@pytest.mark.parametrize("example", [["own_loop.py", "--runs=2"], ["with_optuna.py", "--trials=2"]])
def test_the_search_loops_run_two_rank_trials(user: Muster, example: list[str]):
    out = user.execute([sys.executable, EXAMPLES / example[0], example[1]]).out
    statuses = [user.status(job) for job in user.job_ids()]
    assert [(it["phase"], len(it["ranks"]), it.get("warnings")) for it in statuses] == [
        ("Succeeded", 2, [])
    ] * 2
    assert 0 < float(out.partition("best lr: ")[2]) < 0.3
