"""Metrics from a script's output, and from the `muster` package."""

import json
import math
import random
import re
import sys

import pytest
from harness import ROOT, Muster
from harness.sweeps import LOSS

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
    assert muster.status(job)["score"] == {
        "reports": 2,
        "value": 1,
        "diverged": False,
        "mayRepeat": 1,
    }


def test_a_value_that_is_not_finite_replaces_the_last_good_one(muster: Muster):
    message = {"v": 1, "rank": 0, "metrics": {"grad": float("inf"), "epoch": 1}}
    script = f"""
import muster, os, socket
print("loss=0.25\\nloss=nan")
muster.report(grad=2, acc=float("nan"))
muster.report(acc=0.5)
with socket.socket(socket.AF_UNIX) as agent:
    agent.connect("\\0" + os.environ["MUSTER_AGENT"][1:])
    agent.sendall(b'{json.dumps(message)}\\n')
"""
    job = muster.run(command=["python", "-c", script]).id
    status = muster.status(job)
    assert status["metrics"] == {"acc": 0.5, "epoch": 1}
    assert sorted(status["notFinite"]) == ["grad", "loss"]
    assert "loss=NaN" in muster("status", job).out


def test_an_objective_that_cannot_be_read_is_refused_aloud(muster: Muster):
    result = muster.run(shell="echo loss=2; printf loss=0,31", metrics={"objective": LOSS})
    assert 'loss was printed as "0,31"' in result.err
    status = muster.status(result.id)
    assert (status["metrics"], status["unreadable"]) == ({}, {"loss": "0,31"})


def any_format(draw: random.Random) -> str:
    parts = [
        ["", "", "<", ">", "^", "=", "*>", "*<", "_^", "#="],
        ["", "", "+", " "],
        ["", "", "#"],
        ["", "", "0"],
        ["", "", "6", "14"],
        ["", ",", "_"],
        ["", ".0", ".2", ".6"],
        ["", "f", "F", "e", "E", "g", "%"],
    ]
    return "".join(map(draw.choice, parts))


def any_printed_number(draw: random.Random) -> tuple[str, float, bool]:
    """The text, the value that it stands for, and whether it is padded with a sign of its own."""
    while True:
        value = draw.choice([-1, 1]) * draw.random() * 10 ** draw.randint(-7, 9)
        value = draw.choice([value, value, value, float(round(value)), math.nan])
        form = any_format(draw)
        # Zeros on the right, or before the sign, would make it another number to any reader.
        if form[:1] not in "<^>" or not re.match(r".[+ ]?#?0", form):
            text = format(value, form)
            digits = re.sub(r"[ ,_*#%]|0+(?=nan)", "", text.lower())
            return text, float(digits), form[:2] in ("*>", "_^", "#=")


def test_numbers_in_pythons_formats_are_read_right_or_said_to_be_unreadable(muster: Muster):
    draw = random.Random(14)
    for _ in range(40):
        numbers = {f"v{index}": any_printed_number(draw) for index in range(30)}
        around = ["{}", "epoch 3: {}, next", "[{}]", "({}) done", "{} [00:12, 431 img/s]", "{}|"]
        lines = [draw.choice(around).format(f"{name}={it[0]}") for name, it in numbers.items()]
        muster.write("output", " ".join(f"{name}=7" for name in numbers) + "\n" + "\n".join(lines))
        status = muster.status(muster.run(command=["cat", "output"]).id)
        for (name, (_, value, is_filled)), line in zip(numbers.items(), lines, strict=True):
            if name in status.get("unreadable", {}):
                # 0,125 may be either an eighth or a padded 125.
                assert is_filled or re.search(
                    r"=[-+ ]*0,\d{3}[^\d,.]*$", line.split(" [")[0].removesuffix(", next")
                ), line
            elif math.isnan(value):
                assert name in status.get("notFinite", []), line
            else:
                assert status["metrics"].get(name) == value, line


EVERY_RANK_PRINTS = """
import os, sys
def train(rank):
    for epoch in range(20):
        print(f"loss={100 * rank + 50 - epoch // 2}")
    print(f"rank {rank} is done", file=sys.stderr)
if __name__ == "__main__" and "RANK" in os.environ:
    train(int(os.environ["RANK"]))
elif __name__ == "__main__":
    import torch.multiprocessing
    torch.multiprocessing.spawn(train, nprocs=3)
"""


@pytest.mark.parametrize("launcher", ["torchrun", "python"])
def test_of_a_launchers_ranks_only_the_first_is_scored(muster: Muster, launcher: str):
    muster.write("train.py", EVERY_RANK_PRINTS)
    objective = {"objective": {"metric": "loss", "goal": "max"}}
    spec = {"launch": "node", "ranksPerNode": 3, "metrics": objective}
    result = muster.run(command=[launcher, "train.py"], **spec)
    assert muster.status(result.id)["score"] == {"reports": 20, "value": 50, "diverged": False}
    assert len(history(muster, result.id)) == 20
    assert result.out.count("loss=") == 60
    assert result.out.count("is done") == 3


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
