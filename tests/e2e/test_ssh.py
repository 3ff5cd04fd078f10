"""Jobs on another machine, through a real OpenSSH server."""

import json
import os
import sys
from pathlib import Path

import pytest
from harness import Muster, wait_until
from harness.doctor import examine
from harness.manual import TRAIN, as_document, examples, lay_out_project, run_script
from harness.scripts import until_exists
from harness.ssh import Box
from harness.sweeps import finish_sweep, grid_of

ACTIVATE = f"export PATH={Path(sys.executable).parent}:$PATH"
LIGHTNING = """
import argparse, os, time
import lightning, torch

parser = argparse.ArgumentParser()
parser.add_argument("--gate", required=True)
gate = parser.parse_args().gate

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)
    def training_step(self, batch):
        loss = self.layer(batch).pow(2).mean()
        self.log("loss", loss, on_step=False, on_epoch=True, sync_dist=True)
        return loss
    def on_train_epoch_start(self):
        print(f"epoch {self.current_epoch} begins")
        while self.current_epoch == 1 and not os.path.exists(gate):
            time.sleep(0.05)
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

trainer = lightning.Trainer(
    accelerator="cpu", strategy="ddp", devices=2, max_epochs=3, logger=False,
    enable_progress_bar=False, default_root_dir=os.environ["MUSTER_CHECKPOINT_DIR"],
)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.randn(32, 4), batch_size=8))
"""


@pytest.fixture
def user(box: Box) -> Muster:
    box.user.write("project/train.py", LIGHTNING)
    return box.user


def remote(host: str = "box", include: tuple[str, ...] = (), **spec) -> dict:
    ssh = {"host": host, "include": list(include)}
    return {"backend": "ssh", "ssh": ssh, "workingDir": "project"} | spec


def test_a_lightning_job_outlives_its_connection_and_its_laptop(box: Box, user: Muster):
    gate = box.home / "gate"
    spec = remote(
        command=["python", "train.py", "--gate", str(gate)], ranksPerNode=2, setup=ACTIVATE
    )
    run = user.start("run", user.job_file(**spec))
    run.wait_for_text(r"\[rank 1\] epoch 1 begins")
    box.cut()
    run.wait_for_text("Out of touch.*does not stop the job")
    run.process.kill()
    assert user.status(run.id)["phase"] == "Running"

    gate.touch()
    report = box.state / "jobs" / run.id / "launches/1/status.json"
    wait_until(lambda: '"phase":"Succeeded","message"' in report.read_text(), "the job to end")
    box.mend()
    assert user("logs", "-f", run.id).out.count("epoch 2 begins") == 2
    assert "succeeded" in user("why", run.id).out
    assert user("metrics", run.id).out.count("loss=") == 3
    assert "fetched 1 of 1 file" in user("pull", run.id).err
    assert len(list((user.folder / run.id).glob("checkpoints/**/epoch=2*.ckpt"))) == 1
    assert "fetched 0 of 1 file" in user("pull", run.id).err


def test_a_rank_that_lacks_an_argument_is_named(user: Muster):
    shell = "if [ $RANK = 0 ]; then exec python train.py --gate /; else exec python train.py; fi"
    result = user.run(code=1, **remote(shell=shell, ranksPerNode=2, setup=ACTIVATE))
    verdict = user.status(result.id)["verdict"]
    assert (verdict["reason"], verdict["culprits"]) == ("RankFailed", [1])
    assert "the following arguments are required: --gate" in verdict["message"]


def test_a_cancellation_without_a_connection_arrives_with_the_next(box: Box, user: Muster):
    job = user.submit(**remote(shell="echo up; sleep 600"))
    user.wait_for_log(job, "up")
    box.cut()
    assert "the request is recorded" in user("cancel", job, code=1).err
    box.mend()
    user("wait", job, code=130)
    other = user.submit(**remote(command=["sleep", "600"]))
    assert "Cancelled" in user("cancel", other).err


def test_what_is_shipped(box: Box, user: Muster):
    files = {".gitignore": "*.log\ndata/\n", "old.log": "", "data/a": "A", "lib/it's here": "one"}
    for name, text in files.items():
        user.write(f"project/{name}", text)
    user.write("project/config.yaml", "lr: 1  # the rate\n")
    user.write("project/.venv/pyvenv.cfg", "")
    user.write("datasets/b", "B")
    spec = remote(
        include=("project/data", "datasets"),
        shell="""
            ls -A | xargs
            cat lib/* data/a ../datasets/b; echo
            cat config.yaml
            echo $KEY$OTHER | tee new | rev
        """,
        passEnv=["KEY"],
        params={"lr": 0.5},
        configFile={"path": "project/config.yaml", "set": {"lr": "${params.lr}"}},
    )
    user = user.with_env(KEY="open sesame", OTHER="kept at home")
    first = user.run(**spec)
    listing = ".gitignore config.yaml data lib train.py"
    assert first.lines_of(0) == [listing, "oneAB", "lr: 0.5  # the rate", "emases nepo"]

    def stored() -> dict[str, int]:
        return {path.name: path.stat().st_ino for path in (box.state / "files").iterdir()}

    before = stored()
    user.write("project/lib/it's here", "two")
    assert user.run(**spec).lines_of(0)[1] == "twoAB"
    assert len(stored().items() - before.items()) == 1
    user("pull", first.id, "--to", "results")
    assert sorted(os.listdir(user.folder / "results/work")) == ["config.yaml", "new"]


def test_a_config_file_is_not_written_through_a_link(box: Box, user: Muster):
    (box.home / "config.yaml").write_text("lr: 1")
    (user.folder / "project/shared").symlink_to(box.home)
    config = {"path": "project/shared/config.yaml", "set": {"lr": 2}}
    assert "is a link" in user.run(code=1, **remote(command=["true"], configFile=config)).err
    assert (box.home / "config.yaml").read_text() == "lr: 1"


@pytest.mark.parametrize("where", [{}, {"checkpointDir": "runs"}])
def test_a_trial_that_is_tried_again_finds_its_checkpoints(user: Muster, where: dict):
    shell = (
        'cd "$MUSTER_CHECKPOINT_DIR"; [ -e saved ] || { touch saved; kill -9 $PPID; }; echo loss=1'
    )
    status = finish_sweep(user, grid_of([1], job=remote(shell=shell, **where)))
    assert status["best"]["tries"] == 2


def test_a_large_folder_is_refused_with_its_largest_part(user: Muster):
    user.write("project/weights/big", "x" * (2 << 20))
    said = user.run(code=2, **remote(command=["true"], copyLimit="1Mi")).err
    assert "the largest: weights (2.0Mi)" in said
    assert user.job_ids() == []


@pytest.mark.parametrize(
    ("host", "code", "message"),
    [
        ("nowhere", 1, "nowhere cannot be reached: ssh: connect to host"),
        ("stranger", 2, "stranger refused your key"),
        ("unknown", 2, "the host key of unknown is not known"),
    ],
)
def test_each_way_of_not_getting_in_has_its_message(
    user: Muster, host: str, code: int, message: str
):
    assert message in user.run(code=code, **remote(host, command=["true"])).err
    assert user.job_ids() == []


def test_a_job_whose_leader_is_killed_there_ends_here(box: Box, user: Muster):
    job = user.submit(**remote(shell=until_exists("never")))
    user.wait_for_phase(job, "Running")
    user.marker.the_one_running("lead").kill()
    user("wait", job, code=1)
    assert user.status(job)["verdict"]["reason"] == "NodeLost"


def test_a_sweep_keeps_only_its_best_checkpoints_there(box: Box, user: Muster):
    shell = 'echo ${params.x} >"$MUSTER_CHECKPOINT_DIR/model"; echo loss=${params.x}'
    status = finish_sweep(user, grid_of([3, 1, 2], 2, keepBest=1, job=remote(shell=shell)))
    assert [path.read_text() for path in box.state.glob("jobs/*/checkpoints/model")] == ["1\n"]
    user("pull", status["id"], "--to", "best")
    assert (user.folder / "best/checkpoints/model").read_text() == "1\n"


def test_doctor_examines_the_host(box: Box):
    remote = ["--backend", "ssh", "--set", f"setup={ACTIVATE}"]
    found = examine(box.user, *remote, "--set", "ssh.host=box")
    assert found["all-reduce"]["what"].startswith("2 ranks on 1 node")
    assert examine(box.user, *remote, "--set", "ssh.host=stranger", code=1)["ssh"]["fix"]


def test_the_manuals_example(box: Box):
    reader = lay_out_project(box.user)
    (job,), (commands,) = examples("yaml", "docs/ssh.md"), examples("sh", "docs/ssh.md")
    document = as_document(job)
    document["spec"] |= {"setup": ACTIVATE, "gpusPerRank": 0}
    document["spec"]["ssh"]["host"] = "box"
    reader.write("datasets/cifar/batch", "")
    reader.write("project/train.py", TRAIN + "open('result', 'w').close()\n")
    reader.write("project/job.yaml", json.dumps(document))
    assert "[rank 1] val_loss=0.31" in run_script(reader, "cd project\n" + commands.text).out
    assert list(reader.folder.glob("project/job-*/work/result"))
