"""Metrics from a script's output, and from the `muster` package."""

import json
import sys

from harness import ROOT, Muster

PACKAGE = ROOT / "worker/python"


def history(user: Muster, job: str) -> list[dict]:
    return [it["metrics"] for it in json.loads(user("metrics", job, "-o", "json").out)["items"]]


def test_rank_zeros_lines_are_kept_and_served(client: Muster):
    shell = r"""
        echo "epoch 1: loss=0.5, acc=$RANK"
        printf ' 50%%|#| 1/2 [00:01<00:01, 1.0it/s, loss=9]\r'
        printf '100%%|#| 2/2 [00:02<00:00, 1.0it/s, loss=8]\n'
        echo "Validation error: 2.5e-1"
    """
    patterns = {"error": r"error: (\S+)"}
    job = client.run(shell=shell, ranksPerNode=2, metrics={"patterns": patterns}).id
    assert history(client, job) == [{"loss": 0.5, "acc": 0}, {"error": 0.25}]
    assert client.status(job)["metrics"] == {"loss": 0.5, "acc": 0, "error": 0.25}
    assert client("metrics", job, "-o", "csv").out.splitlines()[-1].endswith(',1,,"error",0.25')


def test_the_history_spans_attempts(muster: Muster):
    shell = "echo loss=$MUSTER_ATTEMPT; [ $MUSTER_ATTEMPT = 2 ]"
    objective = {"objective": {"metric": "loss"}}
    job = muster.run(shell=shell, failurePolicy={"maxRestarts": 1}, metrics=objective).id
    assert history(muster, job) == [{"loss": 1}, {"loss": 2}]
    assert muster.status(job)["score"] == {"reports": 2, "value": 1, "diverged": False}


def test_a_rank_has_the_package_without_installing_it(muster: Muster):
    script = "import muster; muster.report({'val/loss': muster.params(x=1, y=2)['x']}, step=7, y=2)"
    job = muster.run(command=["python", "-c", script], params={"x": 0.5}).id
    assert history(muster, job) == [{"val/loss": 0.5, "y": 2}]
    assert muster.status(job)["step"] == 7
    muster.write("muster.py", "print('their own')")
    assert muster.run(command=["python", "-c", "import muster"]).lines_of(0) == ["their own"]


def test_should_stop_lets_a_script_save(muster: Muster):
    script = """
import muster, time
print("up" if not muster.should_stop() else "too soon")
while not muster.should_stop():
    time.sleep(0.01)
print("saved")
"""
    job = muster.submit(command=["python", "-c", script])
    muster.wait_for_log(job, "up")
    muster("cancel", job)
    assert muster("logs", job, "--rank", 0).out == "up\nsaved\n"


def test_the_package_is_harmless_outside_a_job(muster: Muster):
    script = """
import muster, signal
muster.report(loss=1)
print(muster.params(lr=0.1), muster.should_stop(), signal.getsignal(signal.SIGTERM).name)
"""
    outside = muster.with_env(PYTHONPATH=PACKAGE)
    assert outside.execute([sys.executable, "-c", script]).out == "{'lr': 0.1} False SIG_DFL\n"
