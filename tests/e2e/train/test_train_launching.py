"""How muster-train is started, and what it prints and reports."""

import json
import re
import socket
import sys
import uuid
from pathlib import Path

import made_up_data
import pytest
from harness import PATIENCE, Muster
from trainer_ranks import PROGRAM, Trainer, bytes_of, epochs_in


def test_rank_0_alone_prints(trainer: Trainer):
    first, second = trainer.run(2, "--batch-size 12", MUSTER_DEVICE="cpu")
    metrics = r"loss=\d\.\d{4} accuracy=0\.\d{4} samplesPerSecond=[1-9]\d*"
    assert re.fullmatch(
        "training mlp on cpu, 2 ranks over shared memory\n"
        f"epoch 1/2 step=5 {metrics}\nepoch 2/2 step=10 {metrics}\n",
        first.out,
    )
    assert (first.err, second.out, second.err) == ("", "", "")


def test_reports_begin_with_the_first_step_and_end_with_the_last_epoch(trainer: Trainer):
    name = f"muster-test-{uuid.uuid4()}"
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind(f"\0{name}")
        agent.listen()
        agent.settimeout(PATIENCE)
        [result] = trainer.run(1, MUSTER_AGENT=f"@{name}")
        with agent.accept()[0] as connection, connection.makefile() as lines:
            reports = [line for line in map(json.loads, lines) if "metrics" in line]

    assert (reports[0]["step"], reports[-1]["step"]) == (1, 4)
    assert set(reports[0]["metrics"]) == {"loss", "samplesPerSecond"}
    last = reports[-1]["metrics"]
    assert last.pop("samplesPerSecond") > 0
    assert last == pytest.approx(epochs_in(result.out)[-1], abs=1e-4)


def test_trains_with_no_launcher_and_an_absent_agent(trainer: Trainer, muster: Muster):
    before = set(muster.folder.iterdir())
    result = muster.with_env(MUSTER_AGENT=muster.folder / "absent").execute(trainer.command())
    assert result.err == ""
    assert result.out.splitlines()[-1].startswith("epoch 2/2 step=4 ")
    assert set(muster.folder.iterdir()) == before


@pytest.mark.parametrize("address", ["localhost", "127.0.1.1", "::1"])
def test_joins_by_name_or_address(trainer: Trainer, address: str):
    if address == "::1":
        try:
            socket.create_server((address, 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("this host has no IPv6 loopback")
    trainer.run(2, MASTER_ADDR=address)
    assert trainer.saved_steps() == [2]


def test_runs_under_torchrun(trainer: Trainer, muster: Muster):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    master = ["--master-addr=127.0.0.1", f"--master-port={trainer.port}"]
    result = muster.execute([*torchrun, *master, *trainer.command()])
    assert result.out.splitlines()[-1].startswith("epoch 2/2 step=2 ")


def test_every_field_of_a_job_file_is_its_option(trainer: Trainer, muster: Muster, scripts: Path):
    trainer.use(made_up_data.curves())
    model = muster.folder / "net.pt"
    model.write_bytes((scripts / "plain.pt").read_bytes())
    optimizer = {"name": "sgd", "lr": "${params.lr}", "momentum": 0.5, "weightDecay": 0.2}
    runtime = {
        "model": model.name,
        "data": trainer.data.name,
        "loss": "mse",
        "epochs": 5,
        "maxSteps": 19,
        "batchSize": 6,
        "accumulate": 2,
        "precision": "bf16",
        "optimizer": optimizer | {"schedule": "cosine", "warmupSteps": 3, "clipNorm": 0.3},
        "checkpoint": {"everySteps": 4, "keep": 2},
        "seed": 7,
    }
    (muster.folder / "elsewhere").mkdir()
    spec = {"params": {"lr": 0.1}, "workingDir": "elsewhere", "checkpointDir": "of the job"}
    job = muster.run(runtime=runtime, ranksPerNode=2, **spec)
    assert set(muster.status(job.id)["metrics"]) == {"loss", "samplesPerSecond", "testLoss"}

    trainer.run(
        2,
        "--loss mse --epochs 5 --max-steps 19 --batch-size 6 --accumulate 2 --precision bf16"
        " --optimizer sgd --lr 0.1 --momentum 0.5 --weight-decay 0.2 --schedule cosine"
        " --warmup-steps 3 --clip-norm 0.3 --checkpoint-every 4 --checkpoint-keep 2 --seed 7",
        "--model",
        model,
    )
    assert trainer.saved_steps() == [16, 19]
    of_the_job = sorted((muster.folder / "of the job").iterdir())
    assert list(map(bytes_of, of_the_job)) == list(map(bytes_of, trainer.saved()))


@pytest.mark.usefixtures("trainer")
def test_help_exits_0_and_bad_usage_2(muster: Muster):
    assert muster.execute([PROGRAM, "--help"]).out.startswith("usage: muster-train --data PATH")
    refused = muster.execute([PROGRAM, "--epochs", "1"], code=2)
    assert refused.err == "muster-train: --data is required; see muster-train --help\n"
