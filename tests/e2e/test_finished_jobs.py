"""Deleting jobs, by hand and by `ttlSecondsAfterFinished`, and choosing among them in a list."""

import json
from pathlib import Path

import yaml
from harness import Muster, Server, wait_until
from harness.scripts import until_exists
from harness.sweeps import finish_sweep, grid_of, submit_sweep

SAVE = 'echo weights >"$MUSTER_CHECKPOINT_DIR/model"'


def test_delete_takes_each_job_that_has_ended_and_says_why_not_the_rest(client: Muster):
    older, first, second = (client.run(name=name, command=["true"]).id for name in "aab")
    running = client.submit(shell=until_exists("go"))
    refusal = client("delete", "a", running, "nothing", "a", second, code=2).err
    assert f"{running} is " in refusal and "cancel it" in refusal
    assert "there is no job `nothing`" in refusal
    assert f"deleted {first}" in refusal
    assert set(client.job_ids()) == {older, running}
    client.write("go", "")
    client("wait", running)
    assert "there is no job to delete" in client("delete", code=2).err


def test_delete_takes_a_model_only_when_told_and_never_one_elsewhere(muster, client: Muster):
    client.write("code/train.py", "")
    snapshot = {"snapshot": True, "workingDir": "code"}
    saved = client.run(shell=SAVE).id
    beside_code = client.run(shell="echo weights >model", **snapshot).id
    for job in (saved, beside_code):
        assert "--checkpoints" in client("delete", job, code=2).err
    assert (muster.home / "jobs" / saved / "checkpoints/model").exists()
    assert (muster.home / "jobs" / beside_code / "work/model").exists()

    elsewhere = client.run(shell=SAVE, checkpointDir="runs/${job.id}").id
    client("delete", elsewhere, client.run(command=["true"], **snapshot).id)
    client("delete", "--checkpoints", saved, beside_code)
    assert client.job_ids() == []
    assert (client.folder / "runs" / elsewhere / "model").exists()


def test_delete_takes_a_sweep_with_its_trials_but_not_what_they_saved(client: Muster):
    client.write("code/train.py", "")
    job = {"shell": "echo weights >model; echo loss=1", "snapshot": True, "workingDir": "code"}
    sweep = finish_sweep(client, grid_of([1, 2], job=job))["id"]
    assert "may have saved files" in client("delete", sweep, code=2).err
    assert len(client.job_ids()) == 2
    client("delete", f"{sweep}-1", sweep, "--checkpoints", code=None)
    assert json.loads(client("status", "-o", "json").out) == {"items": []}


def test_a_trial_stays_while_its_sweep_runs(muster: Muster):
    script = f"[ ${{params.x}} = 1 ] || {until_exists('go')}; echo loss=1"
    sweep = submit_sweep(muster, grid_of([1, 2], job={"shell": script}))
    muster.wait_for_status(sweep, lambda status: status.get("best"))
    assert "which has not ended" in muster("delete", f"{sweep}-1", code=2).err
    muster.write("go", "")
    muster("wait", sweep)


def test_a_ttl_deletes_a_job_but_never_a_model(muster, client: Muster):
    saved = client.run(shell=SAVE, ttlSecondsAfterFinished=0).id
    later = client.run(command=["true"], ttlSecondsAfterFinished=3600).id
    running = client.submit(shell=until_exists("go"), ttlSecondsAfterFinished=0)
    gone = client.run(shell=SAVE, checkpointDir="runs", ttlSecondsAfterFinished=0).id
    wait_until(lambda: gone not in client.job_ids(), "its deletion")
    assert set(client.job_ids()) == {saved, later, running}
    assert (client.folder / "runs/model").exists()
    assert (muster.home / "jobs" / saved / "checkpoints/model").exists()
    assert '"Kept"' in (muster.home / "jobs" / saved / "events.jsonl").read_text()
    client.write("go", "")
    client("wait", running)


def test_a_server_deletes_an_expired_job_unasked(muster: Muster, server: Server):
    folder: Path = muster.home / "jobs" / server.submit(shell="true", ttlSecondsAfterFinished=0)
    wait_until(lambda: not folder.exists(), "its deletion")


def test_status_lists_those_that_match(client: Muster):
    def listed(*filters: str) -> list[str]:
        items = json.loads(client("status", *filters, "-o", "json").out)["items"]
        return sorted(job["metadata"]["name"] for job in items)

    client.run(name="a", labels={"team": "x", "size": "s"}, command=["true"])
    client.run(name="b", labels={"team": "x"}, command=["false"], code=1)
    client.run(name="c", command=["true"])
    assert listed("--phase", "failed") == ["b"]
    assert listed("--phase", "Failed", "--phase", "Succeeded") == ["a", "b", "c"]
    assert listed("-l", "team=x") == ["a", "b"]
    assert listed("-l", "team=x", "-l", "size=s") == ["a"]
    assert listed("-l", "team=x", "--phase", "Succeeded", "--since", "1h") == ["a"]
    assert listed("--since", "1ms") == []
    assert client("status", "-l", "team=y").err == "No job matches.\n"
    for words, fix in [
        (["--phase", "done"], "use one of Pending"),
        (["-l", "team"], "expected KEY=VALUE"),
        (["--since", "3"], "give it a unit"),
        (["a", "--since", "1h"], "name no job"),
    ]:
        assert fix in client("status", *words, code=2).err


def test_status_watches_a_job_to_its_end_and_a_list_for_good(client: Muster):
    listing = client.start("status", "--watch")
    listing.wait_for_text("There are no jobs")
    job = client.submit(shell=until_exists("go"))
    watch = client.start("status", job, "--watch", "-o", "yaml")
    watch.wait_for_text("(?m)^  phase: Running")
    client.write("go", "")
    phases = [it["status"]["phase"] for it in yaml.safe_load_all(watch.finish().out)]
    assert phases[-2:] == ["Running", "Succeeded"]
    listing.wait_for_text(f"{job} +Succeeded")
    listing.process.terminate()
    listing.finish(None)
