"""Each command, by itself and as a server's client."""

import json
import signal
from pathlib import Path

import pytest
import yaml
from harness import Muster, Server
from harness.scripts import until_exists


@pytest.mark.parametrize(
    ("program", "code", "phase"), [("true", 0, "Succeeded"), ("false", 1, "Failed")]
)
def test_run_and_wait_exit_as_the_job_did(client: Muster, program: str, code: int, phase: str):
    job = client("run", "--status-file", "final.json", "-n", 2, "--", program, code=code).id
    document = json.loads((client.folder / "final.json").read_text())
    assert document == json.loads(client("status", job, "-o", "json").out)
    assert document == yaml.safe_load(client("status", job, "-o", "yaml").out)
    assert (document["kind"], document["status"]["phase"]) == ("TrainingJob", phase)
    client("wait", job, code=code)


def test_ctrl_c_cancels(client: Muster):
    run = client.start("run", "--status-file", "final.json", "--", "sleep", 600)
    client.wait_for_phase(run.id, "Running")
    run.process.send_signal(signal.SIGINT)
    run.finish(130)
    assert json.loads((client.folder / "final.json").read_text())["status"]["phase"] == "Cancelled"


def test_submit_status_why_cancel_and_wait(client: Muster):
    printed = client("submit", "--name", "long", "--nodes", 2, "--", "sleep", 600)
    job = printed.out.strip()
    assert (printed.out, printed.err) == (job + "\n", "")
    ranks = client.wait_for_phase(job, "Running")["ranks"]
    assert client("status").out.splitlines()[1].split()[:4] == [job, "Running", "local", "2"]
    assert str(ranks[1]["pid"]) in client("status", job).out
    assert "Running 2 ranks on 2 nodes" in client("why", job).out
    waiting = client.start("wait", job)
    client("cancel", job)
    waiting.finish(130)
    assert "was cancelled" in client("why", job).out
    assert "already ended" in client("cancel", job).err


def test_why_repeats_the_verdict(client: Muster):
    job = client.run(shell="echo disk full; exit 4", code=1).id
    why = client("why", job).out
    assert "RankFailed" in why
    assert "Rank 0 exited with code 4" in why
    assert "| disk full" in why


def test_a_submitted_job_outlives_its_shells_process_group(muster: Muster):
    file = muster.job_file(shell=until_exists("go"))
    script = '"$0" submit "$1"; kill -KILL 0'
    job = muster.execute(["sh", "-c", script, muster.program, file], code=-signal.SIGKILL).out
    muster.write("go", "")
    muster("wait", job.strip())


def test_a_job_is_found_by_id_prefix_or_name(client: Muster):
    older, newer = (client.run(name="train", command=["true"]).id for _ in range(2))
    other = client.run(name="train-big", command=["true"]).id
    for reference, job in [(older, older), ("train", newer), (other[:-1], other)]:
        assert client.status(reference)["id"] == job
    assert "starts the ids of 3 jobs" in client("status", "tra", code=2).err


@pytest.mark.parametrize("name", ["a" * 63, "v1.2"], ids=["longest", "dotted"])
def test_an_unusual_name_finds_its_job(client: Muster, name: str):
    assert client.run(name=name, command=["true"]).id == client.status(name)["id"]


@pytest.mark.parametrize("verb", ["status", "wait", "logs", "why", "cancel"])
def test_an_unknown_job_is_bad_usage(client: Muster, verb: str):
    client.run(command=["true"])
    for reference in ("absent", "../jobs", ""):
        assert "there is no job" in client(verb, reference, code=2).err


def test_flags_override_the_file(client: Muster):
    file = client.job_file(shell="echo ${params.lr} $TORCHELASTIC_MAX_RESTARTS", params={"lr": 1})
    sets = ["--set", "failurePolicy.maxRestarts=2", "--set", "params.lr=1e-3"]
    assert client("run", file, "-n", 2, "--backend", "local", *sets).lines_of(1) == ["1e-3 2"]


@pytest.mark.parametrize("verb", ["run", "submit", "validate", "plan", "render"])
def test_a_bad_file_gets_all_its_errors_and_starts_nothing(client: Muster, verb: str):
    file = client.job_file(command=["true"], rankPerNode=2, nodes=0)
    result = client(verb, file.name, code=2)
    assert f"{file.name}:8:3:" in result.err
    assert "did you mean `ranksPerNode`?" in result.err
    assert f"{file.name}:9:10:" in result.err
    assert (result.out, client.job_ids()) == ("", [])


def test_a_servers_refusal_points_into_the_users_file(client: Muster):
    result = client.run(command=["true"], gpusPerRank=1, code=2)
    assert ".yaml:8:16:" in result.err
    assert "needs 1 GPU" in result.err


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([], "Subcommands"),
        (["stauts"], "did you mean `status`?"),
        (["run"], "there is no job"),
        (["run", "train.py"], "-- python train.py"),
        (["run", "python", "train.py", "--lr", "1"], "goes after --"),
        (["run", "absent.yaml"], "absent.yaml"),
        (["run", "-n", "0", "--", "true"], "-n"),
        (["run", "--set", "node=2", "--", "true"], "did you mean `nodes`?"),
        (["run", "--status-file", "absent/final.json", "--", "true"], "cannot be written"),
        (["status", "-o", "xml"], "json or yaml"),
        (["logs"], "JOB"),
        (["serve", "--listen", "nonsense"], "nonsense"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_bad_usage_exits_with_2_and_advice(muster: Muster, arguments: list[str], advice: str):
    assert advice in muster(*arguments, code=2).err
    assert muster.job_ids() == []


def test_validate_plan_and_render_start_nothing(client: Muster):
    file = client.job_file(command=["touch", "ran-${rank.global}"], nodes=2, ranksPerNode=2)
    assert client("validate", file).out == "job is valid: 4 ranks on 2 nodes\n"
    last_row = client("plan", file).out.splitlines()[-1].split()
    assert last_row == ["3", "1", "1", "(unchanged)", "cpu", "touch", "ran-3"]
    assert json.loads(client("render", file).out)["job"]["spec"]["nodes"] == 2
    assert client.job_ids() == []


def test_render_prints_what_is_submitted(muster: Muster):
    file = muster.job_file(command=["true"])
    rendered = muster("render", file).out
    job = muster("run", file).id
    submitted = Path(muster.status(job)["dir"], "submitted").read_text()
    assert submitted == rendered.replace(json.loads(rendered)["id"], job)


def test_a_jobs_document_can_be_run_again(client: Muster):
    job = client.run(shell="echo ${params.a}", params={"a": "1.10"}).id
    document = client("status", job, "-o", "json").out
    assert client("run", "-", input=document).lines_of(0) == ["1.10"]


@pytest.mark.parametrize("words", ["validate -o json -- true", "logs job"])
def test_an_answer_that_cannot_be_written_is_an_error(client: Muster, words: str):
    client.run(command=["echo", "a"])
    result = client.execute(["sh", "-c", f'"$0" {words} >/dev/full', client.program], code=1)
    assert "No space left" in result.err


def test_a_client_finds_the_token_in_its_home_and_explains_trouble(muster: Muster, server: Server):
    job = muster("run", "--server", server.url, "--", "true").id
    assert (muster.home / "jobs" / job / "received.json").exists()
    stranger = server.client().with_env(MUSTER_TOKEN="wrong")
    assert "set MUSTER_TOKEN" in stranger("status", code=2).err
    assert "set MUSTER_TOKEN" in stranger.with_env(MUSTER_TOKEN=None)("status", code=2).err
    server.stop()
    assert "start `muster serve`" in server.client()("status", code=1).err
