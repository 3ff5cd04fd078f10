"""Sweeps on this machine."""

import csv
import io
import json
import signal
from pathlib import Path

import psutil
import pytest
from harness import FakeGpus, Muster, Server, wait_until
from harness.sweeps import (
    HELD,
    LOSS,
    check_portable,
    finish_sweep,
    grid_of,
    phases,
    portable_file,
    running,
    submit_sweep,
    sweep_document,
    sweep_file,
)

LIGHTNING = """
import os, sys, time
import lightning, torch

rate = float(sys.argv[1])

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
    def training_step(self, batch):
        return self.weight.pow(2).sum()
    def validation_step(self, batch):
        self.log("val_loss", self.weight.pow(2).sum(), batch_size=1)
    def on_train_epoch_start(self):
        # The worst waits to be stopped, and so do all where the test asks for it.
        while self.current_epoch == 1 and (rate < 0.01 or os.path.exists("hold")):
            time.sleep(0.05)
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=rate)

trainer = lightning.Trainer(
    accelerator="cpu", max_epochs=4, logger=False, default_root_dir=sys.argv[2],
)
data = torch.utils.data.DataLoader(torch.zeros(1))
trainer.fit(Model(), data, data)
"""


def lightning_sweep(muster: Muster) -> Path:
    FakeGpus(muster, 3)
    muster.write("train.py", LIGHTNING)
    job = {
        "command": ["python", "train.py", "${params.lr}", "${job.checkpointDir}"],
        "gpusPerRank": 1,
        "checkpointDir": "runs",
        "failurePolicy": {"gracePeriod": "1s"},
    }
    spec = {
        "objective": {"metric": "val_loss"},
        "search": {"method": "grid"},
        "space": {"lr": {"choice": [0.1, 0.2, 0.3, 0.001]}},
        "earlyStopping": {"asha": {"maxReports": 4, "reductionFactor": 2}},
        "keepBest": 2,
        "job": job,
    }
    return sweep_file(muster, spec)


def test_lightning_on_three_gpus_with_asha_keeps_the_two_best(muster: Muster):
    muster.write("runs/mine/model.ckpt", "not muster's")
    muster("run", lightning_sweep(muster), "--status-file", "result.json")
    status = json.loads((muster.folder / "result.json").read_text())["status"]
    trials = status["trials"]
    gpus = [muster.status(trial["id"])["ranks"][0]["gpus"] for trial in trials]
    assert sorted(gpus[:3]) == [["0"], ["1"], ["2"]]
    assert (status["best"]["params"], status["best"]["reports"]) == ({"lr": 0.3}, 4)
    assert status["best"]["objective"] == pytest.approx(0.4**8, rel=1e-3)
    assert (trials[3]["phase"], trials[3]["reports"]) == ("Stopped", 1)
    best_two = [trial["id"] for trial in sorted(trials, key=lambda it: it["objective"])[:2]]
    runs = muster.folder / "runs"
    assert {path.name for path in runs.iterdir()} == {"mine", *best_two}
    assert all(list((runs / name).rglob("*.ckpt")) for name in best_two)


def test_ctrl_c_in_the_middle_leaves_no_process(muster: Muster):
    muster.write("hold", "")
    run = muster.start("run", lightning_sweep(muster))
    sweep = run.wait_for_text(r"muster: sweep (\S+)\n")[1]
    muster.wait_for_status(sweep, lambda it: sum(trial["reports"] for trial in it["trials"]) >= 3)
    run.process.send_signal(signal.SIGINT)
    run.finish(130)
    assert muster.marker.command_lines() == []
    status = muster.status(sweep)
    assert "Cancelled" in phases(status)
    assert set(phases(status)) <= {"Cancelled", "Stopped"}


def test_asha_finds_the_best_in_under_half_the_steps(muster: Muster):
    # Each step waits until the sweep has heard the last, as one that took minutes would.
    script = """
import json, os, sys, time
import muster

x, job = muster.params()["x"], os.environ["MUSTER_JOB"]
sweep, number = job.rsplit("-", 1)

def standing():
    with open(f"{os.environ['MUSTER_HOME']}/sweeps/{sweep}/status.json") as file:
        trials = json.load(file)["status"]["trials"][int(number) - 1 :]
    return trials[0] if trials else {"reports": 0}

for step in range(1, 28):
    with open("steps", "a") as steps:
        steps.write(".")
    muster.report(loss=(x - 0.3) ** 2 + 1 / step)
    while step in (1, 3, 9) and (standing()["reports"] < step or "stop" in standing()):
        time.sleep(0.01)
"""
    muster.write("train.py", script)
    spec = {
        "objective": LOSS,
        "search": {"trials": 24, "parallel": 4, "seed": 7},
        "space": {"x": {"uniform": [0, 1]}},
        "earlyStopping": {"asha": {"maxReports": 27}},
        "job": {"command": ["python", "train.py"]},
    }
    status = finish_sweep(muster, spec)
    known_best = min(status["trials"], key=lambda trial: abs(trial["params"]["x"] - 0.3))
    assert (status["best"]["id"], status["best"]["reports"]) == (known_best["id"], 27)
    assert len((muster.folder / "steps").read_text()) < 24 * 27 / 2


def test_the_portable_file(client: Muster):
    result = client("run", portable_file(client))
    assert "[trial 3] [rank 0] loss=0\n" in result.out
    assert "The best is trial 3, with loss 0." in result.err
    check_portable(client.status("portable"))
    assert client("logs", "portable").out.count("loss=") == 6
    [row] = client("status").out.splitlines()[1:]
    assert "6/6" in row


def test_trials_share_one_copy_of_the_probe(muster: Muster):
    finish_sweep(muster, grid_of([1, 2], job={"command": ["python", "-c", "print('loss=1')"]}))
    assert len(list(muster.home.glob("probes/*/muster_probe/__pycache__/starter.*.pyc"))) == 1
    assert not list(muster.home.glob("jobs/*/launches/1/probe-0"))


def test_a_sweep_that_lacks_its_kind_is_told_only_that(muster: Muster):
    document = sweep_document(grid_of([1], job={"shell": "true"})) | {"kind": None}
    said = muster("validate", "-", input=json.dumps(document), code=2).err
    assert said.splitlines()[1:] == ["  fix: add it. Always `Sweep`."]


def test_all_ranks_of_a_trial_get_one_set_of_values(muster: Muster):
    job = {"shell": 'echo "$MUSTER_PARAMS"', "nodes": 2, "ranksPerNode": 2, "params": {"k": 1}}
    spec = {"search": {"trials": 2}, "space": {"lr": {"logUniform": [1e-7, 1e-6]}}, "job": job}
    for trial in finish_sweep(muster, spec)["trials"]:
        lines = [line.split("] ")[1] for line in muster("logs", trial["id"]).out.splitlines()]
        assert [json.loads(line) for line in lines] == [trial["params"] | {"k": 1}] * 4


def test_fractions_of_gpus_are_filled(muster: Muster):
    FakeGpus(muster, 2)
    spec = grid_of([2, 3, 4, 5, 6], job={"shell": HELD, "gpusPerRank": 0.5})
    del spec["search"]["parallel"]
    sweep = submit_sweep(muster, spec)
    status = muster.wait_for_status(sweep, lambda it: len(running(it)) == 4)
    gpus = [muster.status(trial["id"])["ranks"][0]["gpus"] for trial in status["trials"]]
    assert sorted(gpus) == [["0"], ["0"], ["1"], ["1"]]
    for share in (0.1, 1):
        other = muster.submit(command=["true"], gpusPerRank=share)
        muster.wait_for_status(other, lambda it: "Waiting for 1 GPU" in it["message"])
    muster.write("go", "")
    for job in (sweep, other):
        muster("wait", job)


def test_trials_that_fail_by_their_values_are_recorded(muster: Muster):
    script = """
import muster, time
x = muster.params()["x"]
if x == "large":
    raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
print(f"loss={x}")
time.sleep(600 if x in ("nan", 2) else 0)
"""
    job = {"command": ["python", "-c", script], "timeLimit": "8s"}
    status = finish_sweep(muster, grid_of(["nan", "large", 2, 3], 4, job=job))
    assert phases(status) == ["Failed", "Failed", "Stopped", "Succeeded"]
    assert [it["verdict"]["reason"] for it in status["trials"][:2]] == ["Diverged", "OutOfMemory"]
    assert status["best"]["objective"] == 2


def test_the_same_failure_in_the_first_trials_stops_the_sweep(muster: Muster):
    spec = grid_of(list(range(20)), keepBest=1, job={"shell": "echo los=1"})
    status = finish_sweep(muster, spec, code=1)
    assert phases(status) == ["Failed"] * 3
    assert all(Path(trial["checkpointDir"]).exists() for trial in status["trials"])
    why = muster("why", "tune").out
    assert "Each of the first 3 trials failed in the same way" in why
    assert "Did you mean `los`" in why


def test_a_trial_that_loses_its_node_is_tried_again_on_its_checkpoints(muster: Muster):
    shell = 'cd "$MUSTER_CHECKPOINT_DIR"; [ -e saved ] || { touch saved; sleep 600; }; echo loss=1'
    sweep = submit_sweep(muster, grid_of([1], job={"shell": shell}))
    [trial] = running(muster.wait_for_status(sweep, running))
    wait_until(Path(trial["checkpointDir"], "saved").exists, "the checkpoint")
    psutil.Process(muster.status(trial["id"])["ranks"][0]["pid"]).parent().kill()
    muster("wait", sweep)
    assert muster.status(sweep)["best"]["tries"] == 2


def test_it_resumes_after_its_driver_is_killed_and_repeats_nothing(client: Muster, muster: Muster):
    sweep = submit_sweep(client, grid_of([1, 2, 3, 4], 2, job={"shell": HELD}))
    client.wait_for_status(sweep, lambda it: phases(it) == ["Succeeded", "Running", "Running"])
    muster.marker.the_one_running("drive").kill()
    assert f"muster resume {sweep}" in client.wait_for_phase(sweep, "Suspended")["message"]
    muster.write("go", "")
    client.wait_for_status(sweep, lambda it: phases(it) == ["Succeeded"] * 3)
    client("resume", sweep)
    client.wait_for_phase(sweep, "Succeeded")
    assert sorted((muster.folder / "starts").read_text().split()) == ["1", "2", "3", "4"]


def test_a_killed_run_leaves_no_process_and_can_be_waited_on(muster: Muster):
    run = muster.start("run", sweep_file(muster, grid_of([1, 2], job={"shell": HELD})))
    run.wait_for_text("trial 2 started")
    run.process.kill()
    run.finish(None)
    muster.marker.wait_until_none()
    assert muster.status("tune")["phase"] == "Suspended"
    muster.write("go", "")
    muster.with_env(PATH="/another/shells")("wait", "tune")
    assert [trial["tries"] for trial in muster.status("tune")["trials"]] == [1, 2]


def test_a_resumed_sweep_has_its_submitters_environment_or_refuses(muster: Muster):
    submitter = muster.with_env(DATASET="imagenet", HUB_TOKEN="planted-Zq81xw", SPLIT="a")
    shell = HELD + 'echo "$DATASET ${DEBUG-} $HUB_TOKEN" >>seen'
    sweep = submit_sweep(submitter, grid_of([2, 1], job={"shell": shell, "passEnv": ["SPLIT"]}))
    wait_until((muster.folder / "starts").exists, "the first trial")
    muster.marker.the_one_running("drive").kill()
    muster.wait_for_phase(sweep, "Suspended")
    muster.write("go", "")
    resumer = muster.with_env(DATASET="toy", DEBUG="1", SPLIT="b")
    assert "submitted with HUB_TOKEN" in resumer("resume", sweep, code=2).err
    resumer = resumer.with_env(HUB_TOKEN="renewed")
    assert "another value of SPLIT" in resumer("resume", sweep, code=2).err
    resumer.with_env(SPLIT="a")("wait", sweep)
    seen = (muster.folder / "seen").read_text().splitlines()
    assert sorted(seen) == ["imagenet  planted-Zq81xw", "imagenet  renewed"]
    assert all(trial["checkpointDir"] for trial in muster.status(sweep)["trials"])
    stored = (it.read_bytes() for it in muster.home.rglob("*") if it.is_file())
    assert not any(b"planted" in it for it in stored)


def test_a_trial_that_resumes_from_its_checkpoint_has_all_its_epochs(muster: Muster):
    shell = """
        for epoch in $(seq $((MUSTER_ATTEMPT == 1 ? 1 : 3)) 6); do
          echo "epoch=$epoch loss=$((10 - epoch)).$MUSTER_ATTEMPT"
          [ $epoch$MUSTER_ATTEMPT != 51 ]
        done
    """
    job = {"shell": shell, "failurePolicy": {"maxRestarts": 1}}
    spec = grid_of([1], earlyStopping={"asha": {"maxReports": 6}}, job=job)
    best = finish_sweep(muster, spec)["best"]
    assert (best["reports"], best["objective"], best.get("stop")) == (6, 4.2, None)


def test_keep_best_keeps_the_finished_model_and_what_could_not_be_scored(muster: Muster):
    shell = """
        echo "loss=${params.x}" | tee $MUSTER_CHECKPOINT_DIR/train.log
        [ ${params.x} != 1 ] || sleep 600
        touch $MUSTER_CHECKPOINT_DIR/final.pt
    """
    values = [1, "  2.5", "1,234.5", "0,5"]
    spec = grid_of(values, 4, keepBest=1, job={"shell": shell, "timeLimit": "5s"})
    status = finish_sweep(muster, spec)
    assert [trial.get("objective") for trial in status["trials"]] == [1, 2.5, 1234.5, None]
    kept = [Path(trial["checkpointDir"], "final.pt").exists() for trial in status["trials"]]
    assert kept == [False, True, False, True]
    assert "The score of 1 trial could not be read" in status["message"]


def test_one_without_a_driver_can_be_cancelled(muster: Muster):
    sweep = submit_sweep(muster, grid_of([2, 3, 4], 2, job={"shell": HELD}))
    muster.wait_for_status(sweep, lambda it: len(running(it)) == 2)
    muster.marker.the_one_running("drive").kill()
    muster("cancel", sweep)
    assert phases(muster.status(sweep)) == ["Cancelled"] * 2


def test_its_time_limit_keeps_the_scores_so_far(muster: Muster):
    job = {"shell": "echo loss=${params.x}; sleep 600"}
    status = finish_sweep(muster, grid_of([1, 2], timeLimit="5s", job=job))
    assert (phases(status), status["best"]["objective"]) == (["Stopped"], 1)
    assert "reached its time limit" in status["message"]


def test_keep_best_follows_no_link(muster: Muster):
    muster.write("data/precious", "")
    shell = 'ln -s "$PWD/data" "$MUSTER_CHECKPOINT_DIR/data"; echo loss=${params.x}'
    status = finish_sweep(muster, grid_of([2, 1], keepBest=1, job={"shell": shell}))
    assert [Path(trial["checkpointDir"]).exists() for trial in status["trials"]] == [False, True]
    assert (muster.folder / "data/precious").exists()


def test_users_text_stays_text_in_the_leaderboard(muster: Muster):
    values = ['=HYPERLINK("x")', "a,\nb\x1b[31m", "$(touch run)", -1]
    finish_sweep(
        muster, grid_of(values, 4, job={"shell": "echo ${params.x} >/dev/null; echo loss=-2"})
    )
    rows = list(csv.DictReader(io.StringIO(muster("status", "tune", "-o", "csv").out, newline="")))
    assert [row["params.x"] for row in rows] == ["'" + values[0], values[1], values[2], "-1"]
    assert {row["objective"] for row in rows} == {"-2"}
    assert "\x1b" not in muster("status", "tune").out
    assert not (muster.folder / "run").exists()


def test_over_rest(muster: Muster, server: Server):
    body = sweep_document(grid_of([1, 2, 3], job={"shell": HELD, "env": {"API_KEY": "hunter2"}}))
    assert "/v1/sweeps" in server.request("POST", "/v1/jobs", body).text
    created = [server.request("POST", "/v1/sweeps", body, {"Idempotency-Key": "k"}) for _ in "12"]
    assert [response.status for response in created] == [201, 201]
    [sweep] = server.get("/v1/sweeps?name=tune").json()["items"]
    assert sweep["spec"]["job"]["env"] == {"API_KEY": "***"}
    path = f"/v1/sweeps/{sweep['status']['id']}"
    muster.wait_for_status("tune", lambda it: phases(it) == ["Succeeded", "Running"])
    assert server.request("DELETE", path).status == 409

    server.kill()
    muster.marker.the_one_running("drive").kill()
    muster.wait_for_phase("tune", "Suspended")
    server.start()
    muster.write("go", "")
    events = [
        json.loads(line)["reason"] for line in server.get(f"{path}/events?follow").text.splitlines()
    ]
    assert (events.count("TrialSucceeded"), events[-1]) == (3, "Succeeded")
    assert server.request("DELETE", path).status == 204
    assert server.get("/v1/jobs").json()["items"] == []


def test_a_mistyped_kind_is_not_sent_to_another_route(muster: Muster):
    wide = "\uff33\uff57\uff45\uff45\uff50"
    file = muster.write(
        "sweep.yaml", f"apiVersion: muster.dev/v1\nkind: {wide}\nspec: {{space: {{}}}}\n"
    )
    assert "fix: write Sweep" in muster("plan", file, code=2).err
