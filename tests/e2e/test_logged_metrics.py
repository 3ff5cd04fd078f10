"""Metrics from the libraries that scripts already call, beside what each library itself records."""

import json
import os

import pytest
from harness import Muster
from harness.network import OFFLINE
from harness.sweeps import finish_sweep, grid_of

PYTHON = ["python", "train.py"]
START = """import json, os, random
losses = {step: random.random() for step in (10, 20, 30)}
"""
# Each leaves in `recorded` the steps and losses as it reads them back from the library.
READ_EVENTS = """
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
recorded = [(it.step, it.value) for it in EventAccumulator("runs/a").Reload().Scalars("loss")]
"""
TENSORBOARD = f"""import torch
from torch.utils.tensorboard import SummaryWriter
with SummaryWriter("runs/a") as writer:
    for step, loss in losses.items():
        writer.add_scalar("loss", torch.tensor(loss), step)
        writer.add_text("note", "loss", step)
    writer.add_scalars("acc", {{"val": 0.5}}, 30)
{READ_EVENTS}"""
ACCELERATE = f"""from accelerate import Accelerator
accelerator = Accelerator(log_with="tensorboard", project_dir="runs")
accelerator.init_trackers("a", config={{"lr": 0.1}})
for step, loss in losses.items():
    accelerator.log({{"loss": loss, "note": "text"}}, step=step)
accelerator.log({{"acc/val": 0.5}})
accelerator.end_training()
{READ_EVENTS}"""
TRAINER = """import torch
from transformers import Trainer, TrainingArguments
class Net(torch.nn.Linear):
    def forward(self, x, labels):
        return {"loss": (super().forward(x) - labels).pow(2).mean()}
rows = [{"x": x, "labels": x[:1]} for x in torch.randn(240, 8)]
args = TrainingArguments(
    "out", num_train_epochs=1, logging_steps=10, save_strategy="no", report_to="tensorboard"
)
print(args)
trainer = Trainer(Net(8, 1), args, train_dataset=rows)
trainer.train()
recorded = [(it["step"], it["loss"]) for it in trainer.state.log_history if "loss" in it]
"""
WANDB = """import wandb
run = wandb.init(mode="offline", config={"lr": 0.1})
recorded = []
for index, loss in enumerate(losses.values()):
    step = 10 if index == 1 else run.step
    own = {"step": 10, "commit": True} if index == 1 else {}
    wandb.log({"loss": loss, "acc": {"val": 0.5}, "note": "text"}, **own)
    recorded.append((step, run.summary["loss"]))
run.finish()
"""
MLFLOW = """import mlflow
mlflow.set_tracking_uri("file:mlruns")
with mlflow.start_run() as run:
    mlflow.log_param("lr", 0.1)
    mlflow.log_metric("loss", losses[10], step=10)
    for step in (20, 30):
        mlflow.log_metrics({"loss": losses[step], "acc/val": 0.5}, step=step)
history = mlflow.MlflowClient().get_metric_history(run.info.run_id, "loss")
recorded = [(it.step, it.value) for it in history]
"""
TRAINERS_NAMES = {"grad_norm", "learning_rate", "epoch", "train_loss", "train_runtime"}
TRAINERS_NAMES |= {"train_samples_per_second", "train_steps_per_second"}
# It stands for a library, where it is muster's choice of rank that is tested.
LOGS = """import json, os, sys, time
from muster._rank import send
rank = int(os.environ["RANK"])
print("epoch=1")
ranks = json.loads(sys.argv[1])
if rank == ranks[0]:
    open("has-started", "w")
if rank in ranks:
    while not os.path.exists("has-started"): time.sleep(0.01)
    for step in (1, 2, 3):
        send({"loss": rank + 1 / step}, None, "Library", {"step": step}, step)
"""


def losses_of(muster: Muster, job: str) -> list[tuple[int, float]]:
    reports = json.loads(muster("metrics", job, "-o", "json").out)["items"]
    return [(it.get("step"), it["metrics"]["loss"]) for it in reports if "loss" in it["metrics"]]


@pytest.fixture
def offline(muster: Muster) -> Muster:
    user = muster.with_env(HOME=muster.folder, MLFLOW_ALLOW_FILE_STORE="true", HF_HUB_OFFLINE=1)
    user.prefix = OFFLINE
    return user


@pytest.mark.skipif(os.geteuid() != 0, reason="a network namespace needs root")
@pytest.mark.parametrize(
    ("script", "others"),
    [
        pytest.param(TENSORBOARD, {"acc/val"}, id="tensorboard"),
        pytest.param(ACCELERATE, {"acc/val"}, id="accelerate"),
        pytest.param(TRAINER, TRAINERS_NAMES, id="trainer"),
        pytest.param(WANDB, {"acc.val"}, id="wandb"),
        pytest.param(MLFLOW, {"acc/val"}, id="mlflow"),
    ],
)
def test_the_loss_is_the_librarys_own(offline: Muster, script, others):
    offline.write("train.py", f"{START}{script}\njson.dump(recorded, open('recorded', 'w'))")
    job = offline.run(command=PYTHON, metrics={"objective": {"metric": "loss"}}).id
    recorded = json.loads((offline.folder / "recorded").read_text())
    assert len(recorded) == 3
    # TensorBoard keeps 32 bits.
    assert losses_of(offline, job) == [(step, pytest.approx(it)) for step, it in recorded]
    status = offline.status(job)
    assert set(status["metrics"]) == {"loss", *others}
    assert status["score"]["reports"] == 3
    assert status["score"]["value"] == pytest.approx(min(it for _, it in recorded))


@pytest.mark.parametrize(("ranks", "first"), [([1], 1), ([3], 3), ([2, 3], 2), ([0, 1, 2, 3], 0)])
def test_the_first_rank_that_logs_is_heard(muster: Muster, ranks, first):
    muster.write("train.py", LOGS)
    objective = {"objective": {"metric": "loss"}}
    job = muster.run(command=[*PYTHON, str(ranks)], nodes=2, ranksPerNode=2, metrics=objective).id
    assert losses_of(muster, job) == [(step, first + 1 / step) for step in (1, 2, 3)]
    status = muster.status(job)
    assert status["metrics"] == {"epoch": 1, "loss": first + 1 / 3}
    assert (status["score"]["reports"], status["score"]["value"]) == (3, first + 1 / 3)
    assert "step" not in status


def test_a_sweep_ranks_by_a_loss_in_words(muster: Muster):
    shell = "echo 'step 9: train loss 9.5, val loss ${params.x}.5'"
    sweep = grid_of([2, 1, 3], job={"shell": shell}, objective={"metric": "val_loss"})
    assert finish_sweep(muster, sweep)["best"]["params"] == {"x": 1}
