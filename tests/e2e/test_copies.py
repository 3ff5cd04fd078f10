"""A job's own copies of its code and its settings."""

import json

import yaml
from harness import FakeGpus, Muster
from harness.scripts import until_exists
from harness.sweeps import grid_of, running, submit_sweep


def test_edits_while_a_job_is_queued_do_not_reach_it(muster: Muster):
    FakeGpus(muster, 1)
    muster.write(".gitignore", "data/\n")
    muster.write("data/rows", "ignored, and linked\n")
    muster.write("train.sh", "echo before; cat data/rows\n")
    holder = muster.submit(shell=until_exists("go"), gpusPerRank=1)
    muster.wait_for_phase(holder, "Running")
    queued = muster.submit(command=["sh", "train.sh"], gpusPerRank=1, snapshot=True)
    muster.write("train.sh", "echo after\n")
    muster.write("go", "")
    muster("wait", queued)
    assert muster("logs", queued, "--rank", 0).out == "before\nignored, and linked\n"


def test_a_config_file_is_copied_and_the_original_left(muster: Muster):
    original = muster.write("config.json", '{"optim": {"lr": 1}, "name": "a"}')
    config = {"path": "config.json", "set": {"optim.lr": "${params.lr}", "name": "run ${job.id}"}}
    spec = {"configFile": config, "params": {"lr": 0.25}}
    result = muster.run(command=["cat", "${job.configFile}"], **spec)
    assert json.loads(result.lines_of(0)[0]) == {"optim": {"lr": 0.25}, "name": f"run {result.id}"}
    assert json.loads(original.read_text())["optim"] == {"lr": 1}
    assert (
        "would read the original" in muster.run(command=["cat", "config.json"], code=2, **spec).err
    )


def test_a_sweeps_trials_share_one_snapshot_and_each_has_its_settings(muster: Muster):
    muster.write("code/config.yaml", "lr: 1\nwarm: yes\n")
    muster.write("code/train.sh", f"{until_exists(str(muster.folder / 'go'))}; cat config.yaml\n")
    job = {
        "command": ["sh", "train.sh"],
        "workingDir": "code",
        "snapshot": True,
        "configFile": {"path": "code/config.yaml", "set": {"lr": "${params.x}"}},
    }
    sweep = submit_sweep(muster, grid_of([1e-5, 0.5], job=job) | {"objective": None})
    muster.wait_for_status(sweep, running)
    muster.write("code/train.sh", "exit 1\n")
    muster.write("code/config.yaml", "lr: 1\n")
    muster.write("go", "")
    muster("wait", sweep)
    seen = [muster("logs", it["id"], "--rank", 0).out for it in muster.status(sweep)["trials"]]
    assert [yaml.safe_load(text) for text in seen] == [
        {"lr": lr, "warm": True} for lr in (1e-5, 0.5)
    ]
