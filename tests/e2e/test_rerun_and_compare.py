"""Running a job again, what a job records of its code, and comparing jobs."""

import json
import os
import platform
from importlib.metadata import version

from harness import Muster, Server
from harness.muster import Document
from harness.sweeps import finish_sweep, grid_of

LOSS = {"shell": "echo loss=${params.lr}", "params": {"lr": 0.01, "depth": 2}}


def rerun(user: Muster, job: str, *assignments: str) -> str:
    [again] = user("rerun", job, *(f"--set={it}" for it in assignments)).out.splitlines()
    user("wait", again)
    return again


def output(user: Muster, job: str) -> str:
    return user("logs", job, "--rank", 0).out


def compared(user: Muster, *jobs: str) -> Document:
    return json.loads(user("compare", *jobs, "-o", "json").out)


def git(user: Muster, *words: str) -> str:
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    return user.execute(["git", "-C", "code", *identity, *words]).out.strip()


def commit(user: Muster, script: str) -> str:
    user.write("code/train.sh", script)
    git(user, "init")
    git(user, "add", ".")
    git(user, "commit", "-m", "Train")
    return git(user, "rev-parse", "HEAD")


def git_state(user: Muster, job: str) -> tuple[str | None, str | None]:
    notes = json.loads(user("status", job, "-o", "json").out)["metadata"].get("annotations", {})
    return notes.get("muster.dev/git-commit"), notes.get("muster.dev/git-changed")


def test_a_rerun_differs_only_by_what_was_set(client: Muster):
    first = client.run(**LOSS).id
    second = rerun(client, first, "params.lr=0.02")
    result = compared(client, first, second)
    assert result["differences"] == {"params.lr": [0.01, 0.02]}
    assert [(it["id"], it["phase"], it["metrics"]) for it in result["jobs"]] == [
        (first, "Succeeded", {"loss": 0.01}),
        (second, "Succeeded", {"loss": 0.02}),
    ]
    rows = [line.split() for line in client("compare", first, second).out.splitlines()]
    assert ["loss", "0.01", "0.02"] in rows and ["params.lr", "0.01", "0.02"] in rows
    assert "settings are the same" in client("compare", first, rerun(client, first)).out
    assert "two jobs or more" in client("compare", first, code=2).err
    refusal = client("rerun", first, "--set", "ranksPerNod=2", code=2)
    assert "ranksPerNode" in refusal.err and refusal.out == ""


def test_a_rerun_has_the_real_secrets_and_shows_none(client: Muster):
    script = 'echo "$API_TOKEN $HUB" >>seen'
    spec = {"shell": script, "env": {"API_TOKEN": "hunter2hunter2"}, "passEnv": ["HUB"]}
    first = client.with_env(HUB="old").run(**spec).id
    assert "HUB is not set" in client("rerun", first, code=2).err
    user = client.with_env(HUB="new")
    assert "in place of a secret" in user("rerun", first, "--set=env.API_TOKEN=***", code=2).err
    printed = user("rerun", first, "-o", "json").out
    second = json.loads(printed)["status"]["id"]
    client("wait", second)
    assert (client.folder / "seen").read_text() == "hunter2hunter2 old\nhunter2hunter2 new\n"
    third = rerun(user, first, "env.API_TOKEN=swordfish1234")
    printed += client("compare", first, third).out
    assert "hunter2" not in printed and "swordfish" not in printed


def test_a_rerun_has_the_first_runs_checkpoints_only_when_told(client: Muster):
    script = 'cd "$MUSTER_CHECKPOINT_DIR"; ls; touch model'
    for spec in ({}, {"checkpointDir": "runs/${job.id}"}):
        assert output(client, rerun(client, client.run(shell=script, **spec).id)) == ""
    first = client.run(shell=script, checkpointDir="kept").id
    assert "would resume from, or overwrite" in client("rerun", first, code=2).err
    assert output(client, rerun(client, first, "checkpointDir=null")) == ""
    assert output(client, rerun(client, first, "checkpointDir=kept")) == "model\n"


def test_a_rerun_has_the_snapshots_code_without_its_results(client: Muster):
    client.write("code/.gitignore", "data\n")
    client.write("code/data/set", "samples\n")
    client.write("code/lib/settings.yaml", "lr: 1\ndepth: 2\n")
    # The pause is for file systems whose clock is coarse.
    old = commit(client, "sleep 0.1; ls; cat data/set lib/*; mkdir out; touch out/model last.pt\n")
    config = {"path": "code/lib/settings.yaml", "set": {"lr": "${params.lr}"}}
    spec = {"snapshot": True, "workingDir": "code", "configFile": config, "params": {"lr": 3}}
    first = client.run(command=["sh", "-e", "train.sh"], **spec).id
    client.write("code/new.py", "")
    client.write("code/lib/settings.yaml", "lr: 1\ndepth: 9\n")
    commit(client, "echo new code")
    second = rerun(client, first, "params.lr=4")
    assert output(client, second) == "data\nlib\ntrain.sh\nsamples\nlr: 4\ndepth: 2\n"
    assert git_state(client, second) == (old, "false")
    client("delete", "--checkpoints", first)
    assert output(client, rerun(client, second)) == output(client, second)


def test_a_sweep_and_a_trial_run_again(client: Muster):
    old = commit(client, "echo loss=$1")
    job = {"shell": "sh train.sh ${params.x}", "workingDir": "code", "snapshot": True}
    first = finish_sweep(client, grid_of([1, 2], job=job | {"checkpointDir": "runs"}))["id"]
    commit(client, "echo loss=99")
    second = rerun(client, first, "space.x.choice=[3]")
    assert client.status(second)["best"]["objective"] == 3
    assert compared(client, first, second)["differences"]["params.x"] == [1, 3]
    assert "overwrite" in client("rerun", f"{first}-2", code=2).err
    trial = rerun(client, f"{first}-2", "checkpointDir=null")
    assert output(client, trial) == "loss=2\n"
    assert git_state(client, trial) == git_state(client, f"{second}-1") == (old, "false")


def test_a_rerun_over_rest_needs_no_body_and_starts_once_for_a_key(muster: Muster, server: Server):
    path = f"/v1/jobs/{muster.run(**LOSS).id}/rerun"
    key = {"Idempotency-Key": "once"}
    one, other = (server.request("POST", path, headers=key) for _ in range(2))
    assert (one.status, one.headers["Location"]) == (201, other.headers["Location"])
    muster("wait", one.json()["status"]["id"])
    for body in ({"sets": []}, {"set": None}):
        assert server.request("POST", path, body).status == 422
    assert len(muster.job_ids()) == 2


def test_a_job_records_its_commit_and_whether_the_tree_was_changed(client: Muster):
    old = commit(client, "true")
    client.write("code/untracked.log", "")
    first = client.run(command=["true"], workingDir="code").id
    assert old in client("status", first).out
    new = commit(client, "false")
    client.write("code/train.sh", "edited")
    started = client("rerun", first)
    assert f"it runs commit {new[:12]}" in started.err
    client("wait", started.out.strip())
    differences = compared(client, first, started.out.strip())["differences"]
    assert differences == {"git.changed": [False, True], "git.commit": [old, new]}


def test_a_repository_that_is_broken_or_hangs_does_not_stop_a_job(muster: Muster):
    def state() -> tuple[str | None, str | None]:
        return git_state(muster, muster.run(command=["true"], workingDir="code").id)

    head = commit(muster, "true")
    index = muster.folder / "code/.git/index"
    index.unlink()
    os.mkfifo(index)
    assert state() == (head, None)
    muster.write("code/.git/HEAD", "nonsense")
    assert state() == (None, None)


def test_a_job_records_the_versions_that_its_ranks_ran_with(muster: Muster):
    short = muster.run(command=["python", "-c", "pass"]).id
    with_torch = muster.run(command=["python", "-c", "import torch"]).id
    assert muster.status(short)["versions"] == {"python": platform.python_version()}
    [missing, torch] = compared(muster, short, with_torch)["differences"]["versions.torch"]
    assert missing is None and torch.split("+")[0] == version("torch").split("+")[0]
    assert "versions" not in muster.status(muster.run(command=["true"]).id)
